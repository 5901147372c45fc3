"""What several machines, and repeats on one, say together. `rows` are from `lab.effects`."""

from collections.abc import Sequence

import pandas as pd

from rpslab import charts
from rpslab.analysis.tables import Tables
from rpslab.charts.columns import counted, interval, listed, percent
from rpslab.charts.rows import JUDGED
from rpslab.model.objective import objective_named
from rpslab.views.cells import Cell
from rpslab.views.display import View, note
from rpslab.views.figures import chart
from rpslab.views.origins import Origin

_DID = {"faster": "faster", "slower": "slower", JUDGED[-1]: "no detectable effect"}


def judged(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows.verdict.isin(JUDGED)]


def without_invalid_figures(rows: pd.DataFrame) -> pd.DataFrame:
    valid = rows.verdict != "invalid"
    figures = rows.columns.intersection(["ratio", "low", "high", "a_value", "b_value"])
    return rows.assign(**{name: rows[name].astype(float).where(valid) for name in figures})


def figure_words(rows: pd.DataFrame) -> str:
    """What these rows' ratios are of. Over 1 is always the better, so none is a ratio of times."""
    names = set(rows.objective)
    if names <= {"rate"}:
        return "requests a second"
    each = sorted(objective_named(name).words for name in names)
    return f"speed (judged by {' or '.join(each)})"


def spread(rows: pd.DataFrame) -> str:
    """The range of one comparison over its machines."""
    return " to ".join(dict.fromkeys(map(percent, rows.ratio.agg(["min", "max"]))))


def outcome(rows: pd.DataFrame) -> str:
    """One verdict for all the machines. An effect must have survived Holm's correction on one."""
    if not rows.confirmed.any():
        return JUDGED[-1] if set(rows.verdict) == {JUDGED[-1]} else "not-confirmed"
    way = str(rows[rows.confirmed].verdict.iloc[0])
    if rows.verdict.nunique() == 1:
        return way
    return f"{way}-on-some" if rows.agree.all() else "depends-on-the-machine"


def answer(change: str, rows: pd.DataFrame) -> str:
    server, found = rows.server.iloc[0], outcome(rows)
    every = {1: "", 2: " on both machines"}.get(len(rows), f" on all {len(rows)} machines")
    if found == JUDGED[-1]:
        return f"{change} had no detectable effect on {server}{' on any machine' if every else ''}"
    if found == "not-confirmed":
        return f"{change} had no confirmed effect on {server}"
    if found in JUDGED:
        return f"{change} made {server} {found}{every}"
    each = listed(f"{_DID[str(way)]} on {n}" for way, n in rows.verdict.value_counts().items())
    return f"{change} got different verdicts for {server} on different machines: {each}"


def sizes(rows: pd.DataFrame) -> str:
    each = listed(
        f"{interval(row)} on {row.machine}" + (f", over {row.runs} runs" if row.runs != 1 else "")
        for row in rows.itertuples()
    )
    figure = "rate" if set(rows.objective) == {"rate"} else figure_words(rows)
    said = f"Its {figure} changed by {each}."
    if outcome(rows) == "not-confirmed":
        said += " Among a run's many comparisons, one that only just misses zero may be chance."
    if len(rows) > 1:
        differ = " The machines disagree: they differ by more than their intervals allow."
        said += " The machines agree, within their intervals." if rows.agree.all() else differ
    return said


def origins(rows: pd.DataFrame) -> list[Origin]:
    newest = rows.sort_values("run").drop_duplicates("machine", keep="last")
    return [
        Origin("measured", str(row.machine), f"../docs/runs/{row.run}.md", f", {row.server}")
        for row in newest.itertuples()
    ]


def every_machine(rows: pd.DataFrame, repeats: pd.DataFrame) -> View:
    """One comparison or several, in one chart; nothing if one run is all that there is."""
    passed: Sequence[str] = [*dict.fromkeys("; ".join(filter(None, rows.passed_over)).split("; "))]
    view = note(f"Not counted: {listed(passed)}.") if any(passed) else View()
    rows = rows[(rows.machines > 1) | (rows.runs > 1)]
    if judged(rows).empty:
        return view
    one = rows.comparison.nunique() == 1
    shown = ["machine", "ratio", "low", "high", "verdict", "runs"]
    table = without_invalid_figures(rows[shown if one else ["comparison", *shown, "agree"]])
    table = table.rename(columns={"agree": "machines_agree"})
    figure = charts.forest(table, "machine") if one else charts.forest(table, by="machine")
    title = "On every machine, with the 95% interval"
    view = chart(figure, table, title, origins(rows), fold=not one) + view
    if not one and (tested := rows.dropna(subset="agree")).size:
        differ = tested[~tested.agree.astype(bool)].comparison.unique()
        count = f"{len(differ)} of {counted(tested.comparison.nunique(), 'comparison')}"
        which = f": {listed(differ)}" if len(differ) else ""
        view += note(f"The machines disagree on {count}{which}.")
    for machine, runs in repeats[repeats.comparison.isin(rows.comparison)].groupby("machine"):
        each = f", which gave {listed(map(percent, runs.ratio))}" if one else ""
        view += note(
            f"The interval for {machine} pools {runs.run.nunique()} runs{each}. It includes the "
            "drift between them."
        )
    differs = Cell("What differs between the machines", link="../docs/runs.md#machines")
    return view + (note(differs, ".") if rows.machine.nunique() > 1 else View())


def certainty(lab: Tables, server: str) -> str:
    """How far one run's interval can be trusted, from the rounds that were measured again."""
    repeats, effects = (
        rows[(rows.role == "round") & (rows.server == server)]
        for rows in (lab.repeats, lab.effects)
    )
    said = "No round has been rerun on one machine, so the drift between runs is not known."
    if len(repeats):
        furthest = 100 * (repeats.ratio - repeats.others_ratio).abs().max()
        said = (
            f"When a tuning was measured again on the same machine, a run's gain was up to "
            f"{furthest:.1f} percentage points from the average of the other runs. Its 95% "
            f"interval held that average in {repeats.held_others.sum()} of {len(repeats)} runs."
        )
    tested = effects.dropna(subset="agree").drop_duplicates("chapter")
    if len(tested):
        said += (
            f" Machines disagreed on {len(tested) - tested.agree.sum()} of the "
            f"{counted(len(tested), 'tuning')} that more than one of them measured."
        )
    return said
