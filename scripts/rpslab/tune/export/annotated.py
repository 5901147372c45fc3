"""The user's own files, with what the search found above each setting."""

from collections.abc import Sequence

from rpslab.analysis.actions import is_line
from rpslab.analysis.advice import Advice
from rpslab.errors import LabError
from rpslab.store.records import Decision, StoredCandidate
from rpslab.tune.export.lines import comment, header
from rpslab.tune.files import Directive, TuningFile, sysctl_path
from rpslab.tune.files.directives import covers
from rpslab.tune.files.privacy import HIDDEN, shown_key
from rpslab.tune.reading import check_same_settings

OWN_FILES = "annotated"  # a folder, since the user's file may be called 90-rpslab.conf too


def annotated_files(
    files: Sequence[TuningFile], advice: Advice, decision: Decision
) -> dict[str, str]:
    """Only a line that the search dropped is changed, by becoming a comment.

    A script, YAML or TOML may hold secrets, and may break if it loses a line. Its settings are
    written as a sysctl.d file.
    """
    if not files:
        return {}
    entries = [(file, entry) for file in files for entry in file.entries]
    found = list(filter(is_line, decision.candidates))
    check_same_settings(advice.run, files)
    if len(entries) != len(found) or not all(map(_may_be, (e for _, e in entries), found)):
        raise LabError(
            f"These are not the settings that {advice.run.id} searched. Give each of its files as "
            "it was, in the same order, or search again with `scripts/lab tune`."
        )
    pairs = list(zip(entries, found, strict=True))
    globs = [entry.path for (_, entry), each in pairs if entry.is_glob and each.kept]
    texts = {file.name: [[line] for line in file.lines] for file in files}
    for (file, entry), each in pairs:
        if file.holds_only_settings:
            lines = texts[file.name][entry.line - 1 : entry.last_line]
        else:
            lines = [[_as_a_line(entry, each)]]
            texts[file.name] += lines
        if not each.kept:
            for own in lines:
                own[0] = f"# {own[0]}"
            lines[-1] += _exemptions(entry, each, globs)
        lines[0][:0] = comment(f"rpslab: {each.status}. {each.reason}")
    return {
        f"{OWN_FILES}/{file.annotated_name}": "\n".join(
            [*header(advice), "", *map("\n".join, texts[file.name]), ""]
        )
        for file in files
    }


def _as_a_line(entry: Directive, stored: StoredCandidate) -> str:
    if not entry.path or stored.status == "rejected" or shown_key(entry) == HIDDEN:
        return f"# Line {entry.line} is left out."
    return f"{entry.key} = {entry.value}"


def _may_be(entry: Directive, stored: StoredCandidate) -> bool:
    """A run holds a <placeholder> for whatever may be private."""
    texts = ((entry.key, stored.key), (entry.value, stored.value))
    return all(now == then or "<" in then for now, then in texts)


def _exemptions(entry: Directive, dropped: StoredCandidate, globs: list[str]) -> list[str]:
    """A key that loses its line must go back to stock, and not fall to a glob that stays."""
    if entry.kind != "sysctl" or not dropped.knobs:
        return []
    keys = [knob.name for knob in dropped.knobs if knob.name] if entry.is_glob else [entry.key]
    lines = [f"-{key}" for key in keys if any(covers(glob, sysctl_path(key)) for glob in globs)]
    return lines and ["# rpslab: this keeps a glob from setting it instead.", *lines]
