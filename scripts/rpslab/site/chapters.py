"""A chapter's page: its question, finding and chart, then the notebook with its code folded."""

import fnmatch
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from html import escape

from rpslab.analysis.tables import OUR_SERVER, Tables
from rpslab.analysis.verdicts import Result
from rpslab.chapters.catalog import Entry, read_cells
from rpslab.chapters.round import Round
from rpslab.chapters.shape import is_draft
from rpslab.errors import LabError
from rpslab.site.page import Page, output
from rpslab.site.render import RenderedCell
from rpslab.site.replays import Outcome, Replay
from rpslab.store.runs import Run
from rpslab.views import (
    Cell,
    Findings,
    View,
    code,
    folded,
    machines,
    mono,
    note,
    paragraph,
    raw_link,
    warning,
)
from rpslab.views.figures import CHART_BEGINS, CHART_ENDS

# Where a run was stored, and what only its maker could agree to, are no part of repeating it.
_NOT_REPEATED = {"variants", "consent", "data", "label", "replay", "run"}
_REBOOTING = {"boot", "kernel"}
_FINDING = re.compile(r'<p class="rl-finding">.*?</p>', re.DOTALL)
# With the note that explains it, if it has one.
_CHART = re.compile(rf'{CHART_BEGINS}.*?{CHART_ENDS}(\s*<p class="rl-note">.*?</p>)?', re.DOTALL)
_CODE_SWITCH = (
    '<label class="rl-code-switch"><input type="checkbox"> Show the notebook\'s code</label>'
)
_FLAME_NAMES = re.compile(r'"tree":\{"names":(\[.*?\]),"name":')
_FUNCTION = re.compile(r"`(\w*_[\w*]*)`")
_QUESTION = re.compile(r"# +.+\n+(.+(?:\n.+)*)\s*")  # a title, and one paragraph
_TITLE = re.compile(r"^# +.+\n?", re.MULTILINE)


def chapter_uri(entry: Entry, run: Run | None = None) -> str:
    """The chapter's own page shows its first run; each other run has one more."""
    return f"chapters/{entry.name}.{run.id}.md" if run else f"chapters/{entry.name}.md"


def showing_uri(entry: Entry, run: Run, runs: Sequence[Run]) -> str:
    """The page that shows `run`, of the `runs` that the chapter shows."""
    return chapter_uri(entry, None if run == runs[0] else run)


def chapter_page(replay: Replay, outcome: Outcome, runs: Sequence[Run], lab: Tables) -> Page:
    entry = replay.entry
    page = Page()
    if runs and replay.run != runs[0]:
        page.write("---\nsearch: {exclude: true}\n---")
    elif entry.round and entry.round.catalogue:  # its table needs the width
        page.write("---\nhide: [navigation, toc]\n---")
    page.write(f"# {entry.title}")
    cells = read_cells(entry.path)
    if cells and cells[0].kind == "markdown" and (asked := _QUESTION.fullmatch(cells[0].source)):
        page.write(asked[1])
        cells[0] = replace(cells[0], source=f"# {entry.title}")
    if isinstance(outcome, LabError):
        page.show(warning("This notebook failed to replay, so its results are missing.").html)
    if is_draft(read_cells(entry.path)):
        page.show(warning("This is a draft: it still has the template's prose.").html)
    rendered = [] if isinstance(outcome, LabError) else outcome
    outputs = "".join(cell.output for cell in rendered)
    opening = [first[0] for part in (_FINDING, _CHART) if (first := part.search(outputs))]
    for place, html in enumerate(opening):
        page.show(output(html) if place else html)  # search finds the finding
    results = [r for r in lab.results(replay.run) if r.chapter == entry.name] if replay.run else []
    if replay.run and entry.round and entry.round.knobs and any(r.judged for r in results):
        page.show(output(_how_sure(lab, replay.run)))
    page.show(output((_switch(replay, runs) if len(runs) > 1 else "") + _CODE_SWITCH))

    remaining, titled, prose = iter(rendered), False, ""
    for cell in cells:
        if cell.kind == "markdown":
            prose, found = (cell.source, 0) if titled else _TITLE.subn("", cell.source, count=1)
            titled = titled or bool(found)
            page.write(prose)
        elif cell.kind == "code" and (shown := next(remaining, None)) and cell.source.strip():
            rest = shown.output
            for html in opening:
                rest = rest.replace(html, "")
            page.show(_code(cell.tags, shown) + output(_absent(prose, rest) + rest))
    drawn = any(".by_traffic()" in cell.source for cell in cells)
    if entry.round and not drawn and any("-under-" in result.name for result in results):
        page.write("## Under other traffic")
        page.show(output(Findings(replay.run, entry.round).by_traffic()))
    _rerun(page, replay, _skipped(entry.round, results))
    return page


def _how_sure(lab: Tables, run: Run) -> View:
    method = Cell("How the lab measures", link="../docs/method.md")
    sure = machines.certainty(lab, run.manifest.server)
    return folded("How sure is this?", note(f"{sure} ", method, "."))


def _skipped(round: Round | None, results: Sequence[Result]) -> bool:
    """Whether the run's testbed, or with no run the default one, cannot measure the chapter."""
    main = [result for result in results if result.plan.role == "round"] or results
    each = [result.verdict == "skipped" for result in main]
    each = each or [knob.kind in _REBOOTING for knob in (round.knobs if round else ())]
    return bool(each) and all(each)


def _absent(prose: str, html: str) -> str:
    """Prose is fixed and kernels differ, so say which of its functions a flame graph lacks."""
    sampled = {name for names in _FLAME_NAMES.findall(html) for name in json.loads(names)}
    named = dict.fromkeys(_FUNCTION.findall(prose))
    lacking = [name for name in named if not fnmatch.filter(sampled, name)]
    said = note("Named above, but absent from this run's profiles: ", mono(", ".join(lacking)))
    return said.html if sampled and lacking else ""


def _code(tags: Sequence[str], cell: RenderedCell) -> str:
    """The page's switch shows it. Code that is the point of its chapter is always shown."""
    style = "highlight rl-source" + (" rl-open" if "analysis" in tags else "")
    return f'<div class="{style}"><pre><code>{cell.code}</code></pre></div>'


def _switch(replay: Replay, runs: Sequence[Run]) -> str:
    def choice(run: Run) -> str:
        server = run.manifest.server
        name = escape(run.machine if server == OUR_SERVER else f"{server} on {run.machine}")
        if run == replay.run:
            return f'<span aria-current="page">{name}</span>'
        uri = showing_uri(replay.entry, run, runs)
        return f'<a href="../docs/{escape(uri)}">{name}</a>'

    choices = "".join(map(choice, runs))
    return f'<nav class="rl-switch" aria-label="Runs">The details below are from{choices}</nav>'


def _papermill(entry: Entry, parameters: Mapping[str, object]) -> View:
    # A stored path has <lab> for the lab's folder, which is where this command is run.
    given = {name: str(value).replace("<lab>/", "") for name, value in parameters.items()}
    words = [word for name, value in given.items() for word in ("-p", name, value)]
    return code(shlex.join(["papermill", f"notebooks/{entry.path.name}", "out.ipynb", *words]))


def _parameters(run: Run | None) -> dict[str, object]:
    if run is None:
        return {"target": "local", "profile": "quick"}
    given = {k: v for k, v in run.manifest.parameters.items() if k not in _NOT_REPEATED}
    server = run.manifest.server
    if server != OUR_SERVER and not given.keys() & {"server_cmd", "server_dir", "url"}:
        given["server"] = server
    return {"target": run.manifest.target, "profile": run.manifest.profile, **given}


def _elsewhere(round: Round) -> View:
    """The commands for a chapter that the run's testbed could not measure."""
    reboot = " --consent reboot" if any(knob.kind in _REBOOTING for knob in round.knobs) else ""
    consent = f" --consent {round.name}{reboot}" if round.risk else reboot
    return paragraph(
        "This chapter needs more than the default testbed has, so scripts/lab run alone would skip "
        "it. To measure it, use ",
        Cell("two hosts of your own", link="../docs/ssh.md"),
        ", with several CPUs in the server, or ",
        Cell("EC2", link="../docs/aws.md"),
        ":",
    ) + code(
        f"scripts/lab run {round.name} --server-host SERVER --client-host CLIENT{consent}\n"
        f"scripts/lab run {round.name} --target aws{reboot}"
    )


def _rerun(page: Page, replay: Replay, skipped: bool) -> None:
    entry, run = replay.entry, replay.run
    view = _papermill(entry, {})
    if entry.round and skipped:
        view = _elsewhere(entry.round)
    elif entry.round:
        short = mono(f"scripts/lab run {entry.name}")
        view = paragraph("Use ", short, ", or run the notebook alone, with .venv active:")
        view += _papermill(entry, _parameters(run))
    if run:
        view += paragraph(
            "This page shows ",
            Cell(run.id, link=f"../docs/runs/{run.id}.md"),
            f', labelled "{run.manifest.label}"' if run.manifest.label else "",
            " (",
            Cell("raw files", link=raw_link(run, run.folder / entry.name)),
            "). To draw the page again from those files, with no new measurement:",
        ) + _papermill(entry, {"replay": run.id})
    name = escape(entry.path.name)
    page.write("## Rerun this chapter")
    download = f'<p class="rl-download"><a download href="{name}">Download {name}</a></p>'
    page.show(output(view.html + download))
