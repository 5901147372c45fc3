"""All that the site holds beyond docs/: its pages and their navigation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from rpslab.analysis.tables import Tables, held, load
from rpslab.chapters.catalog import Entry, read_catalog, read_cells
from rpslab.chapters.shape import is_draft
from rpslab.errors import LabError
from rpslab.site import differences, home, runs
from rpslab.site.chapters import chapter_page, chapter_uri, showing_uri
from rpslab.site.page import Page, output
from rpslab.site.replays import replayed, replays_of
from rpslab.site.settings import setting_pages
from rpslab.store.importing.imports import stored

HOME, RUNS = "index.md", "runs.md"
CONTRIBUTED_CHAPTERS, OTHER_PAGES = "Contributed", "Reference"
# Tabs, their sections, and in those the names of chapters and of pages in docs/.
TABS = {
    "Start here": {"": "index.md quick-start.md limits.md glossary.md"},
    "Tunings": {
        "One at a time": "netfilter interrupts irq-suspension packet-socket gro qdisc "
        "congestion-control sysctls audit-seccomp scheduler locality boot-parameters "
        "custom-kernel dead-ends",
        "Together": "all-together tune real-service",
        "Under real traffic": "distance bursts",
        "Inside the server": "application io-uring coalescing transports long-tail fan-out scaling",
        CONTRIBUTED_CHAPTERS: "",
    },
    "Settings": {"": "settings"},
    "Intel vs Graviton": {
        "": "intel-vs-graviton articles field aws.md x86-and-arm.md importing.md"
    },
    "Your own server": {
        "Find the limit": "diagnose.md diagnose",
        "Test your settings": "tune.md tuning-files.md traffic.md export.md",
        "Compare two builds": "compare.md reports.md",
        "Set it up": "own-server.md running-server.md http2.md targets.md ssh.md",
    },
    "Method": {
        "How the lab measures": "method.md baseline method path.md paced.md workloads.md server.md",
        "The data": "runs.md analyse python.md data-format.md",
        OTHER_PAGES: "commands.md contributing.md architecture.md changelog.md credits.md",
    },
}

Navigation = list["str | dict[str, str | Navigation]"]


@dataclass
class Contents:
    entries: list[Entry]
    pages: dict[str, Page] = field(default_factory=dict)  # by path under docs/
    slots: dict[str, dict[str, str]] = field(default_factory=dict)  # for the written pages
    showing: dict[tuple[str, str], str] = field(default_factory=dict)  # by run and chapter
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
        uri = chapter_uri(replay.entry)
        if replay.run:
            uri = showing_uri(replay.entry, replay.run, choices)
            contents.showing[replay.run.id, replay.entry.name] = uri
        contents.pages[uri] = chapter_page(replay, outcome, choices, lab)
        if isinstance(outcome, LabError):
            contents.failures.append(f"{replay.entry.path.name} failed to replay: {outcome}")
    drafts = (entry.path.name for entry in entries if is_draft(read_cells(entry.path)))
    contents.failures += [f"{name} still has the template's prose." for name in drafts]
    for entry in filter(_lists_settings, entries):
        with held(lab):
            contents.pages |= setting_pages(entry, lab)
    for run in lab.opened:
        contents.pages[runs.run_uri(run)] = runs.run_page(
            lab.of_run(run), entries, contents.showing
        )
    for uri, (a, b) in differences.pairs(lab).items():
        contents.pages[uri] = differences.difference_page(lab, a, b)

    contents.slots["contributing.md"] = clone = {"clone": output(home.clone(repository))}
    contents.slots[HOME] = clone | {
        "tunings": output(home.tunings(entries, lab, lambda entry: url(chapter_uri(entry)))),
        "advice": output(home.advice(entries, lab)),
        "processors": output(home.processors(entries)),
    }
    contents.slots[RUNS] = {
        "runs": output(runs.listing(lab)),
        "machines": output(differences.machines(lab)),
        "imports": output(runs.imported(lab, imports, damaged)),
    }
    return contents


def gather_one(root: Path, data: Path, chapter: str) -> Contents:
    """The other chapters and the runs get only a title, for the navigation and for links."""
    entries, lab = read_catalog(root), load(data)
    contents = Contents(entries)
    contents.pages = {chapter_uri(entry): Page(f"# {entry.title}") for entry in entries}
    contents.pages |= {runs.run_uri(run): Page(f"# {run.id}") for run in lab.opened}
    replays = replays_of([entry for entry in entries if entry.name == chapter], lab)
    with held(lab):
        for replay, outcome in zip(replays, replayed(replays, root, data), strict=True):
            page = chapter_page(replay, outcome, lab.showing(chapter), lab)
            contents.pages[chapter_uri(replay.entry)] = page
    return contents


def navigation(entries: Sequence[Entry], written: Sequence[str]) -> Navigation:
    """`written` are the pages in docs/."""
    pages = {entry.name: chapter_uri(entry) for entry in entries} | {uri: uri for uri in written}
    placed = {name for tab in TABS.values() for names in tab.values() for name in names.split()}
    unplaced = {
        CONTRIBUTED_CHAPTERS: [entry.name for entry in entries if entry.name not in placed],
        OTHER_PAGES: sorted(set(written) - placed),
    }
    tabs: Navigation = []
    for tab, sections in TABS.items():
        items: Navigation = []
        for title, names in sections.items():
            wanted = [*names.split(), *unplaced.get(title, [])]
            if found := cast(Navigation, [pages[name] for name in wanted if name in pages]):
                items += [{title: found}] if title else found
        if items:
            tabs.append({tab: items})
    return tabs
