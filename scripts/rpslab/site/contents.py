"""All that the site holds beyond docs/: its pages and their navigation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path

from rpslab.analysis.tables import Tables, held, load
from rpslab.chapters.catalog import CONTRIBUTED, Entry, read_catalog, read_cells
from rpslab.chapters.shape import is_draft
from rpslab.errors import LabError
from rpslab.site import differences, home, runs
from rpslab.site.chapters import chapter_page, chapter_uri
from rpslab.site.page import Page, output
from rpslab.site.replays import replayed, replays_of
from rpslab.site.settings import setting_pages
from rpslab.store.importing.imports import stored

HOME, RUNS = "index.md", "runs.md"
# By first chapter number.
SECTIONS = {0: "Tuning", 20: "Servers and workloads", 30: "Reading", CONTRIBUTED: "Contributed"}
# Pages that are not named here follow those that are, and the credits come last.
MANUAL_ORDER = (
    *("quick-start", "glossary", "targets", "ssh", "running-server", "aws", "commands"),
    *("diagnose", "tune", "tuning-files", "reports", "export", "compare", "own-server"),
    *("traffic", "http2", "importing", "python", "server", "workloads", "data-format"),
    *("method", "path", "paced", "architecture", "contributing", "limits", "changelog"),
)

Navigation = list["str | dict[str, str | Navigation]"]


@dataclass
class Contents:
    entries: list[Entry]
    pages: dict[str, Page] = field(default_factory=dict)  # by path under docs/
    slots: dict[str, dict[str, str]] = field(default_factory=dict)  # for the written pages
    raw_folders: list[Path] = field(default_factory=list)  # of the data folder, to be published
    left_out: dict[str, str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


def _lists_settings(entry: Entry) -> bool:
    return bool(entry.round and entry.round.catalogue)


def gather(root: Path, data: Path, url: Callable[[str], str], repository: str) -> Contents:
    """`url` gives the address of a page, from the home page."""
    entries = read_catalog(root)
    lab = load(data) if data.is_dir() else Tables(data, [])
    imports, damaged = stored(data)
    contents = Contents(entries, left_out=lab.left_out | damaged)
    contents.raw_folders = [run.folder for run in lab.opened] + [i.folder(data) for i in imports]

    replays = replays_of(entries, lab)
    with held(lab):
        outcomes = replayed(replays, root, data)
    for replay, outcome in zip(replays, outcomes, strict=True):
        choices = [each.run for each in replays if each.entry is replay.entry and each.run]
        uri = chapter_uri(replay.entry, replay.run if replay.run in choices[1:] else None)
        contents.pages[uri] = chapter_page(replay, outcome, choices, lab)
        if isinstance(outcome, LabError):
            contents.failures.append(f"{replay.entry.path.name} failed to replay: {outcome}")
    drafts = (entry.path.name for entry in entries if is_draft(read_cells(entry.path)))
    contents.failures += [f"{name} still has the template's prose." for name in drafts]
    for entry in filter(_lists_settings, entries):
        with held(lab):
            contents.pages |= setting_pages(entry, lab)
    for run in lab.opened:
        contents.pages[runs.run_uri(run)] = runs.run_page(lab.of_run(run), entries)
    for uri, (a, b) in differences.pairs(lab).items():
        contents.pages[uri] = differences.difference_page(lab, a, b)

    contents.slots["contributing.md"] = clone = {"clone": output(home.clone(repository))}
    contents.slots[HOME] = clone | {
        "tunings": output(home.tunings(entries, lab, lambda entry: url(chapter_uri(entry)))),
        "processors": output(home.processors(entries)),
    }
    contents.slots[RUNS] = {
        "runs": output(runs.listing(lab)),
        "machines": output(differences.machines(lab)),
        "imports": output(runs.imported(lab, imports, damaged)),
    }
    return contents


def navigation(entries: Sequence[Entry], written: Sequence[str]) -> Navigation:
    """`written` are the pages in docs/."""
    sections: dict[str, Navigation] = {}
    for entry in filterfalse(_lists_settings, entries):
        section = SECTIONS[max(first for first in SECTIONS if first <= entry.number)]
        sections.setdefault(section, []).append(chapter_uri(entry))
    places = {f"{name}.md": place for place, name in enumerate(MANUAL_ORDER)}
    manual = sorted(
        set(written) - {HOME, RUNS},
        key=lambda uri: (uri == "credits.md", places.get(uri, len(places)), uri),
    )
    tabs: dict[str, str | Navigation] = {
        "Home": HOME,
        "Chapters": [{name: pages} for name, pages in sections.items()],
        "Settings": next(map(chapter_uri, filter(_lists_settings, entries)), ""),
        "Runs": RUNS,
        "Manual": [*manual],
    }
    return [{name: pages} for name, pages in tabs.items() if pages]
