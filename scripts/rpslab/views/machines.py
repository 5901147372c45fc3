"""What several machines, and repeats on one, say together. `rows` are from `lab.effects`."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from rpslab.analysis.tables import OUR_SERVER, Tables
from rpslab.charts.columns import counted, listed, percent, roughly
from rpslab.charts.rows import JUDGED
from rpslab.model.objective import objective_named
from rpslab.views.cells import Cell
from rpslab.views.display import View, note
from rpslab.views.origins import Origin

OUTCOMES = {
    JUDGED[-1]: "no clear difference",
    "not-confirmed": "no clear difference",
    "faster-on-some": "faster on some machines",
    "slower-on-some": "slower on some machines",
    "depends-on-the-machine": "depends on the machine",
}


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


def server_words(server: str) -> str:
    return "our test server" if server == OUR_SERVER else server


def size(ratios: Iterable[float]) -> str:
    """Of ratios that are all on one side of 1, as in "10% to 14% faster"."""
    each = [*ratios]
    return f"{roughly(abs(ratio - 1) for ratio in each)} {'faster' if each[0] > 1 else 'slower'}"


def answer(change: str, rows: pd.DataFrame) -> tuple[str, str]:
    """What a change did on these machines: the claim, and the rest of its sentence or two."""
    server, found, count = server_words(rows.server.iloc[0]), outcome(rows), len(rows)
    where = f" on {rows.machine.iloc[0]}" if count == 1 else f" on each of {count} machines"
    if found in (JUDGED[-1], "not-confirmed"):
        rest = f"It measured {spread(rows)}, which could be chance among so many tests."
        if found == JUDGED[-1] and rows.high.max() > 1:
            rest = f"If there is a gain, it is under {roughly([rows.high.max() - 1])}."
        where = where.replace("each of", "any of")
        return f"{change} made no clear difference to {server}", f"{where}. {rest}"
    if found in JUDGED:
        return f"{change} made {server} {size(rows.ratio)}", f"{where}."
    moved = rows[rows.verdict != JUDGED[-1]]
    ways = [
        f"{size(each.ratio)} on {counted(len(each), 'machine')}"
        for _, each in moved.groupby("verdict")
    ]
    others = "the other" + ("s" if count - len(moved) > 1 else "")
    rest = f" On {others}, it made no measurable difference." if len(moved) < count else ""
    return f"{change} made {server} {listed(ways)}", f".{rest}"


def origins(rows: pd.DataFrame) -> list[Origin]:
    newest = rows.sort_values("run").drop_duplicates("machine", keep="last")
    return [*map(_origin, newest.itertuples())]


def cited(rows: pd.DataFrame) -> pd.DataFrame:
    """With each row's own origin, for the CSV."""
    return rows.assign(cited=[str(_origin(row)) for row in rows.itertuples()])


def _origin(row: Any) -> Origin:
    return Origin("measured", row.machine, f"../docs/runs/{row.run}.md", f", {row.server}")


def small_print(rows: pd.DataFrame, repeats: pd.DataFrame) -> View:
    """Which runs a chart of these rows pools or leaves out."""
    passed = [*dict.fromkeys("; ".join(filter(None, rows.passed_over)).split("; "))]
    view = note(f"Not counted: {listed(passed)}.") if any(passed) else View()
    one = rows.comparison.nunique() == 1
    for machine, runs in repeats[repeats.comparison.isin(rows.comparison)].groupby("machine"):
        each = f", which gave {listed(map(percent, runs.ratio))}" if one else ""
        view += note(
            f"The figure for {machine} is the average of {runs.run.nunique()} runs{each}. Its "
            "interval allows for the drift between them."
        )
    differs = Cell("What differs between the machines", link="../docs/runs.md#machines")
    return view + (note(differs, ".") if rows.machine.nunique() > 1 else View())


def certainty(lab: Tables, server: str) -> str:
    """How far one run's interval can be trusted, from the rounds that were measured again."""
    repeats, effects = (
        rows[(rows.role == "round") & (rows.server == server)]
        for rows in (lab.repeats, lab.effects)
    )
    said = "No tuning has been measured twice on one machine, so the drift is not known."
    if len(repeats):
        furthest = 100 * (repeats.ratio - repeats.others_ratio).abs().max()
        said = (
            f"Repeat a run on the same machine, and a gain moves by up to {furthest:.1f} "
            "percentage points. The difference was within the error bars in "
            f"{repeats.held_others.sum()} of {len(repeats)} reruns."
        )
    tested = effects.dropna(subset="agree").drop_duplicates("chapter")
    if len(tested):
        said += (
            f" The machine matters too: {len(tested) - tested.agree.sum()} of "
            f"{counted(len(tested), 'tuning')} had a clearly different effect on another one."
        )
    return said
