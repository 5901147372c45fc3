"""The runs page, and a page for each run."""

from collections import Counter
from collections.abc import Mapping, Sequence

import pandas as pd

from rpslab.analysis.differences import host_facts
from rpslab.analysis.pooling import is_smoke
from rpslab.analysis.tables import Tables
from rpslab.analysis.verdicts import ROLES_WITHOUT_CLAIM, Result, control_warning
from rpslab.chapters.catalog import Entry
from rpslab.chapters.round import Round
from rpslab.charts.columns import counted, interval, listed
from rpslab.charts.rows import JUDGED
from rpslab.site.page import Page, output
from rpslab.store.importing.imports import Import
from rpslab.store.runs import Run
from rpslab.views import finding, machines, strong
from rpslab.views import imported as imports
from rpslab.views.advice import advice_list
from rpslab.views.cells import Cell, Value, mono
from rpslab.views.display import View, join, note, paragraph, warning
from rpslab.views.findings import Findings
from rpslab.views.origins import measured, raw_link
from rpslab.views.tabular import csv_lines, download, numbers, table
from rpslab.views.testbed import changed

COMPARE = "compare"  # the folder of `lab compare`, which has no notebook
_ROLES = {
    "a-a": "{b} against itself",
    "versus": "{b} against {a}, both tuned",
    "rival": "{b} against {a}, on a host with no tunings",
    "tuned": "{b} tuned, against {a} untuned",
    "step": "{subject} on top of the earlier tunings, against those alone",
    "without": "all tunings but {subject}, against all of them",
    "ladder": "all tunings together, against none",
    "set": "the chosen set, against the untuned baseline",
    "yardstick": "the chosen set, against the yardstick in its name",
    "guard": "the set that was being tested, against the untuned baseline",
}
_UNGUARDED = "the fastest set, with the settings that the guards removed, against the chosen set"
# One trial of each arm, apart from those that gave the ratio, and noisier than most effects.
_ALONE = {
    f"{arm}_{column}": f"{when}, in one trial alone: {title}"
    for arm, when in (("a", "Before"), ("b", "After"))
    for column, title in (("rate", "requests a second"), ("p99_us", "p99, µs"))
}


def run_uri(run: Run) -> str:
    return f"runs/{run.id}.md"


def left_out(reasons: Mapping[str, str]) -> View:
    return join(warning(mono(name), f" is left out. {why}") for name, why in reasons.items())


def listing(lab: Tables) -> View:
    rows: list[list[Value]] = [
        [
            Cell(run.id, link=f"../docs/{run_uri(run)}"),
            *(run.machine, run.manifest.server, run.manifest.profile, run.manifest.label),
            ", ".join(run.chapters) if len(run.chapters) <= 3 else f"{len(run.chapters)} chapters",
            Cell("files", link=raw_link(run)),
        ]
        for run in lab.opened[::-1]
    ]
    columns = ["Run", "Machine", "Server", "Effort", "Label", "Holds", "Raw"]
    if not rows:
        return left_out(lab.left_out) + paragraph("No run is stored yet.")
    every = pd.concat(_rows(lab.of_run(run)) for run in lab.opened).assign(origin="measured")
    every = every.drop(columns=["a", "b", "experiment"]).rename(columns=_ALONE)
    all_results = download("".join(csv_lines(every, [])), "all results", "Every run's results")
    return left_out(lab.left_out) + table(columns, rows, csv_name="runs") + all_results


def _text(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _hosts(run: Run) -> View:
    facts = [host_facts(run, role) for role in run.hosts]
    facts[0] |= run.costs.model_dump(exclude={"outputs"}, exclude_none=True)
    names = dict.fromkeys(name for each in facts for name in each)
    rows = [[name, *(_text(each.get(name, "")) for each in facts)] for name in names]
    return table(["", *run.hosts], rows, csv_name="hosts")


def imported(lab: Tables, found: Sequence[Import], damaged: Mapping[str, str]) -> View:
    view = imports.rates(lab) + imports.profiles(found)
    how = Cell("Import your own", link="../docs/importing.md")
    return left_out(damaged) + (view if found else paragraph("None yet. ", how, "."))


def run_page(lab: Tables, entries: Sequence[Entry], showing: Mapping[tuple[str, str], str]) -> Page:
    """`lab` holds the one run. `showing` has the page of each run and chapter that has one."""
    [run] = lab.opened
    manifest = run.manifest
    page = Page()
    page.write("---\nhide: [navigation, toc]\n---")
    page.write(f"# {run.id}")
    about = _summary(lab) + paragraph(
        f"{manifest.server} on {run.machine}, at the effort “{manifest.profile}”. ",
        f"Labelled: {manifest.label}. " if manifest.label else "",
        Cell("Raw files", link=raw_link(run)),
        ".",
    )
    links = [
        Cell(entry.title, link=f"../docs/{uri}")
        for entry in entries
        if (uri := showing.get((run.id, entry.name)))
    ]
    if links:
        about += paragraph("Shown in: ", *[piece for link in links for piece in (", ", link)][1:])
    if doubt := control_warning(run):
        about += warning(doubt)
    page.show(output(about + join(map(note, manifest.notes))))
    page.write("## Results")
    page.show(output(_results(lab, entries)))
    if len(lab.chapter(COMPARE).stacks):
        found = Findings(run, Round(name=COMPARE))
        page.write("## Where the time goes\n\nBefore is A, and After is B.")
        page.show(output(found.flame_graph() + found.explain()))
    page.write("## Hosts")
    page.show(output(_hosts(run)))
    page.write("## Parameters and tools")
    settings = {"created": manifest.created, "commit": manifest.commit}
    rows = [[k, _text(v)] for k, v in (settings | manifest.parameters | manifest.tools).items()]
    page.show(output(table(["", "Value"], rows)))
    return page


def _summary(lab: Tables) -> View:
    [run] = lab.opened
    results = lab.results(run)
    if is_smoke(run):
        return finding(strong("A smoke run."), " It shows that the lab runs, and claims nothing.")
    if len(lab.searches) == len(run.chapters) == 1:
        return finding(strong("A search for the settings to keep.")) + advice_list(
            lab.searches.summary.iloc[0]
        )
    if len(results) == 1 and results[0].judged:
        [only] = results
        said = f"{_what(only)}: {interval(only.estimate)}."
        return finding(strong(only.verdict.replace("-", " ").capitalize() + "."), f" For {said}")
    counts = Counter(result.verdict.replace("-", " ") for result in results)
    each = listed(f"{verdict} {count}" for verdict, count in counts.most_common())
    return finding(strong(counted(len(results), "comparison")), f", by verdict: {each}.")


def _what(result: Result) -> str:
    """What the ratio is of, and what it is against."""
    if result.objective.more_is_better:
        return _arms(result)
    return f"{_arms(result)}, by {result.objective.words}: a gain is a shorter time"


def _arms(result: Result) -> str:
    plan, a, b = result.plan, result.a, result.b
    if plan.role == "line":
        return "with that line, against without it"
    if plan.method == "sweep":
        return f"{b.name} against {a.name}"
    if plan.name == "unguarded":
        return _UNGUARDED
    if plan.role == "compare":
        return f"B ({b.command or b.server}) against A ({a.command or a.server})"
    if (plan.role, plan.name) == ("yardstick", "unguarded"):
        return "the fastest set, which broke a guard, against the chosen set"
    if plan.role in _ROLES:
        return _ROLES[plan.role].format(a=a.server, b=b.server, subject=plan.subject)
    if plan.role == "round" and plan.round:
        own = plan.round.model_dump().get("against")
        return (
            f"the tuning against {'a starting point of its own' if own else 'the untuned baseline'}"
        )
    return changed(plan)


def _rows(lab: Tables) -> pd.DataFrame:
    [run] = lab.opened
    rows = machines.without_invalid_figures(lab.comparisons)
    return rows.assign(compares=[*map(_what, lab.results(run))])


def _results(lab: Tables, entries: Sequence[Entry]) -> View:
    [run] = lab.opened
    unjudged = [
        {"chapter": plan.chapter, "experiment": plan.name, "comparison": plan.name}
        | {
            "compares": plan.reason
            or f"{counted(len(plan.arms), 'variant')}, with no pair to judge"
        }
        for plan in (each.plan for each in run.experiments())
        if not plan.contrasts
    ]
    rows = pd.concat([_rows(lab), pd.DataFrame(unjudged)], ignore_index=True)
    if rows.empty:
        return paragraph("This run holds no comparison.")
    order = {entry.name: entry.number for entry in entries}
    rows = rows.sort_values("chapter", key=lambda names: names.map(order), kind="stable")
    rows["link"] = [
        raw_link(run, run.folder / name) for name in rows.chapter + "/" + rows.experiment
    ]
    rows["note"] = rows.reason.where(~rows.verdict.isin(JUDGED))
    rows["confirmed"] = rows.confirmed.mask(rows.role.isin(ROLES_WITHOUT_CLAIM))  # never tested
    shown = "comparison ratio low high verdict confirmed chapter compares note link"
    return numbers(rows[shown.split()], f"results of {run.id}", [measured(run)])
