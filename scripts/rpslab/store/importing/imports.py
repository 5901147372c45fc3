"""One imported run or profile, and the folder under data/imported/ that keeps it."""

import gzip
import hashlib
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, TextIO

from pydantic import BaseModel

from rpslab.errors import LabError
from rpslab.store.documents import read_document, read_text
from rpslab.store.importing import wrk
from rpslab.store.importing.imported_profile import ImportedProfile, read_profile
from rpslab.store.importing.refusals import other_tools, why_nothing
from rpslab.store.stacks.folded import folded_lines

REPORT_FILE, PROFILE_FILE = "output.wrk.txt", "profile.folded.gz"
_HEAD = 1_000_000  # characters in which to look for the marks of another tool


class Labels(BaseModel):
    """What the user says about an import. All of it is free text."""

    format: Literal[1] = 1
    machine: str = ""
    round: str = ""
    server: str = ""

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.machine, self.server, self.round])) or "unlabelled"


@dataclass(frozen=True)
class Import:
    labels: Labels
    content: wrk.WrkReport | ImportedProfile

    @cached_property
    def id(self) -> str:
        """From the content without its spacing, so a file pasted twice is still one import."""
        found, digest = self.content, hashlib.sha256()
        for line in (
            [found.text] if isinstance(found, wrk.WrkReport) else folded_lines(found.stacks)
        ):
            digest.update("".join(line.split()).encode())
        return "import-" + digest.hexdigest()[:12]

    @property
    def file_name(self) -> str:
        return REPORT_FILE if isinstance(self.content, wrk.WrkReport) else PROFILE_FILE

    def folder(self, data: Path) -> Path:
        return data / "imported" / self.id

    def save(self, data: Path) -> None:
        folder = self.folder(data)
        partial = folder.with_suffix(".partial")
        try:
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            (partial / "labels.json").write_bytes(self.labels.model_dump_json(indent=1).encode())
            if isinstance(self.content, wrk.WrkReport):
                (partial / REPORT_FILE).write_bytes(self.content.text.encode())
            else:
                with gzip.GzipFile(partial / PROFILE_FILE, "wb", 6, mtime=0) as packed:
                    packed.writelines(map(str.encode, self.content.stored_lines()))
            partial.rename(folder)
        except OSError as error:
            raise LabError(
                f"Cannot write to {folder.parent}: {error.strerror}. "
                "Fix that, or choose another folder with --data."
            ) from None


def from_file(file: TextIO, labels: Labels) -> tuple[list[Import], list[str]]:
    """What a file holds, and what is wrong with any runs in it that cannot be read."""
    head = file.read(_HEAD)
    file.seek(0)
    reports, problems = wrk.find(wrk.excerpt(file))
    if reports:
        foreign = [f"it also holds {tool}'s output" for tool in other_tools(head)]
        return [Import(labels, report) for report in reports], problems + foreign
    # A line of a profile can look like the start of a report.
    if profile := read_profile(file):
        return [Import(labels, profile)], []
    raise LabError(problems[0] + "." if problems else why_nothing(head))


def stored(data: Path) -> tuple[list[Import], dict[str, str]]:
    """The imports in a data folder, by label, and what is wrong with those that are damaged."""
    found, damaged = [], {}
    for folder in (data / "imported").glob("import-" + "?" * 12):
        try:
            found.append(_load(folder))
        except LabError as error:
            damaged[folder.name] = str(error).replace(f"{folder}/", "")
    return sorted(found, key=lambda each: (str(each.labels), each.id)), damaged


def _load(folder: Path) -> Import:
    labels = read_document(folder / "labels.json", Labels)
    name = PROFILE_FILE if (folder / PROFILE_FILE).exists() else REPORT_FILE
    text = read_text(folder / name)
    contents = [ImportedProfile.from_stored(text)] if name == PROFILE_FILE else wrk.find(text)[0]
    found = [Import(labels, content) for content in contents]
    if [each.id for each in found] != [folder.name]:
        raise LabError(f"{name} has been edited. Delete the folder and import it again.")
    return found[0]
