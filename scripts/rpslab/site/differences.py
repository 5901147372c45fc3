"""The machines, and a page for each pair of them with what `scripts/lab diff` prints."""

from itertools import combinations

import pandas as pd

from rpslab import charts
from rpslab.analysis.differences import differences, outcome
from rpslab.analysis.pooling import is_smoke
from rpslab.analysis.tables import Tables
from rpslab.charts.columns import counted, listed
from rpslab.site.page import Page, output
from rpslab.site.runs import run_uri
from rpslab.store.runs import Run
from rpslab.views import Cell, View, chart, code, finding, measured, numbers, paragraph, strong
from rpslab.views.cells import Value
from rpslab.views.tabular import table

MOST_PAIRS = 10


def _fullest(lab: Tables) -> list[Run]:
    """Each machine's run with the most verdicts on rounds, newest first."""

    def worth(run: Run) -> tuple[bool, int, str]:
        rounds = sum(each.judged and each.plan.role == "round" for each in lab.results(run))
        return not is_smoke(run), rounds, run.id

    best = {run.identity.id: run for run in sorted(lab.opened, key=worth)}
    return sorted(best.values(), key=lambda run: run.id, reverse=True)


def pairs(lab: Tables) -> dict[str, tuple[Run, Run]]:
    """Those that measured something in common, by the page's path. The older run is A."""

    def judged(run: Run) -> set[tuple[str, str, str]]:
        results = (each for each in lab.results(run) if each.judged and each.plan.role != "compare")
        return {(run.manifest.server, each.chapter, each.name) for each in results}

    every = combinations(_fullest(lab), 2)
    found = [(a, b) for a, b in every if judged(a) & judged(b)][:MOST_PAIRS]
    return {f"runs/{a.id}.{b.id}.md": (a, b) for b, a in found}


def machines(lab: Tables) -> View:
    rows: list[list[Value]] = [
        [
            Cell(run.machine, link=f"../docs/{run_uri(run)}#hosts"),
            *(run.hosts["server"].cpus, run.hosts["server"].kernel),
            sum(other.identity.id == run.identity.id for other in lab.opened),
            *(run.costs.syscall_ns, run.costs.switch_ns, run.costs.wakeup_ns),
        ]
        for run in _fullest(lab)
    ]
    costs = ["System call, ns", "Context switch, ns", "Wake-up, ns"]
    view = table(["Machine", "CPUs", "Kernel", "Runs", *costs], rows)
    for uri, (a, b) in pairs(lab).items():
        text = f"{a.machine} against {b.machine}"
        view += paragraph(Cell(text, link=f"../docs/{uri}"))
    return view if rows else paragraph("None yet.")


def difference_page(lab: Tables, a: Run, b: Run) -> Page:
    found, origins = differences(lab, a, b), [measured(a), measured(b)]
    page = Page()
    page.write("---\nsearch: {exclude: true}\nhide: [navigation]\n---")
    page.write(f"# Two machines compared: runs {a.id[-4:]} and {b.id[-4:]}")
    tested = [row for row in found["effects"] if row["p"] is not None]
    differing = [row["comparison"] for row in tested if row["differs"]]
    view = finding(
        strong(f"{len(differing) or 'None'} of {counted(len(tested), 'effect')} differ"),
        f" between {a.machine} and {b.machine}, by more than chance would explain",
        f": {listed(differing)}." if differing else ".",
        " What differs between the hosts may or may not be the cause.",
    )
    for side, run in (("A", a), ("B", b)):
        link = Cell(run.id, link=f"../docs/{run_uri(run)}")
        view += paragraph(f"{side} is ", link, f": {run.manifest.server} on {run.machine}.")
    page.show(output(view + code(f"scripts/lab diff {a.id} {b.id}")))

    page.write("## Hosts")
    facts = [
        ["not recorded" if value is None else str(value) for value in row.values()]
        for row in found["hosts"] + found["costs"]
    ]
    page.show(output(table(["Field", "A", "B"], facts, "hosts")))
    if found["effects"]:
        page.write("## Effects")
        rows = pd.DataFrame(found["effects"]).assign(outcome=[*map(outcome, found["effects"])])
        rows = rows.sort_values(["differs", "p"], ascending=[False, True])
        rows = rows[["comparison", "a_ratio", "b_ratio", "outcome", "chapter"]]
        rows = rows.rename(columns={"a_ratio": "A_ratio", "b_ratio": "B_ratio"})
        page.show(output(numbers(rows, "effects", origins)))
    if found["functions"]:
        page.write("## Functions")
        costs = pd.DataFrame(found["functions"]).rename(columns={"a_ns": "A", "b_ns": "B"})
        costs = costs.melt("function", var_name="run", value_name="ns_per_request")
        figure = charts.bars(costs, "ns_per_request", "function", by="run")
        page.show(output(chart(figure, costs, "The functions whose cost differs most", origins)))
    return page
