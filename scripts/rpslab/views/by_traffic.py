"""The effect of a change under each traffic: a sentence, then one chart."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from rpslab import charts
from rpslab.analysis.trades import effect_in_words
from rpslab.analysis.units import with_unit
from rpslab.charts.columns import listed
from rpslab.charts.rows import JUDGED
from rpslab.model.objective import objective_named
from rpslab.store.records import StoredEffect
from rpslab.views import headline
from rpslab.views.cells import strong
from rpslab.views.chapter_data import ChapterData
from rpslab.views.display import View, code, finding, folded, join, note, paragraph
from rpslab.views.figures import chart
from rpslab.views.origins import Origin

MOVED = ["faster", "slower"]
TITLE = "The effect under each traffic, with its 95% interval"


def in_words(row: Any) -> str:
    """A row of `lab.line_effects`, as in "7.0 times faster for far clients on a lossy path"."""
    given = {name: getattr(row, name, None) for name in StoredEffect.model_fields}
    return effect_in_words(StoredEffect(**{k: v for k, v in given.items() if pd.notna(v)}))


def largest(effects: pd.DataFrame) -> list[Any]:
    """The greatest gain and the greatest loss, where there are such. One with no figure is about
    failed requests, and outweighs the others."""
    found: list[Any] = []
    for verdict in MOVED:
        rows = effects[effects.verdict == verdict]
        rows = rows.sort_values("ratio", ascending=verdict == "slower", na_position="first")
        found += rows.head(1).itertuples()
    return found


def effects_chart(effects: pd.DataFrame, origins: Sequence[Origin]) -> View:
    """`effects` has a `change` in words, and the columns of `lab.line_effects`."""
    rows = effects.assign(
        times=effects.ratio.astype(float),
        traffic=effects.about,
        figure=[
            "peak rate" if o == "rate" else objective_named(o).words for o in effects.objective
        ],
    )
    rows = rows.rename(columns={"change": "what", "figure": "judged_by"})
    shown = ["what", "traffic", "judged_by", "times", "low", "high", "verdict", "note", "link"]
    rows = rows[[name for name in shown if name in rows]]
    failures = [
        f"{row.change!s}: {in_words(row)}. " for row in effects[effects.ratio.isna()].itertuples()
    ]
    if (drawn := rows[rows.times.notna()]).empty:
        return note(*failures) if failures else View()
    said = note(*failures, _judged_by(drawn))
    return chart(charts.speedups(drawn), rows, TITLE, origins) + said


def _judged_by(rows: pd.DataFrame) -> str:
    usual, *others = rows.judged_by.value_counts().index
    exceptions = [f"by {o} {listed(rows[rows.judged_by == o].traffic.unique())}" for o in others]
    return f"Speed is judged by {usual}" + (f", but {listed(exceptions)}." if others else ".")


def _answer(effects: pd.DataFrame, sure: pd.DataFrame) -> View:
    said = [f"{row.change}: {in_words(row)}." for row in largest(sure)]
    if not said:
        judged = effects.verdict.isin(JUDGED).any()
        said = ["No effect was both clear and large." if judged else "There is no verdict."]
    return finding(strong(said[0]), *(f" {each}" for each in said[1:]))


def _from_another_run(found: ChapterData) -> View:
    """The default run tries only full load, and must not hide what is known of other traffic."""
    how = f"scripts/lab run {found.round.name} measures it."
    under = found.effects.comparison.astype(str).str.contains("-under-")
    if not under.any():
        return note(f"This run has no other traffic. {how}")
    (run,) = found.every_run.alone(found.effects.run[under].max()).opened
    said = note(f"This run has no other traffic, so here is the newest that has. {how}")
    return said + comparisons(ChapterData(run, found.round))


def comparisons(found: ChapterData) -> View:
    """The round's own comparison, and each that has `-under-` in its name."""
    rows, round = found.comparisons, found.round
    under = rows.comparison.astype(str).str.contains("-under-")
    if not under.any() or (headline.no_claim(found) and not round.knobs):
        if round.knobs and found.run:
            return _from_another_run(found)
        return note("Not measured yet.") if round.knobs else headline.status(found)

    rows = rows[under | (rows.role == "round")]
    rows = rows.assign(
        change=[*map(found.in_words, rows.comparison)],
        about=[*map(headline.traffic_words, rows.traffic)],
        ratio=rows.ratio.where(rows.verdict.isin(JUDGED)),
        note=rows.reason.where(~rows.verdict.isin(JUDGED)),
    )
    view = _answer(rows, rows[rows.confirmed.eq(True)]) + effects_chart(rows, found.origins)
    return view if round.knobs else view + headline.warnings(found)


def line_effects(found: ChapterData) -> pd.DataFrame:
    """Empty unless the run may claim something."""
    rows = found.tables.real(found.tables.line_effects)
    tunings = found.tables.candidates.query("source == 'round'")
    actions = dict(zip(tunings.key, tunings.label, strict=True))

    def name(key: str, value: str) -> str:
        """Short enough for a chart."""
        action = str(actions.get(key, "")).removesuffix(f" ({key})")
        return action or f"{key.rpartition('.')[2]} = {value}"

    return rows.assign(change=[*map(name, rows.key, rows.value)])


def lines(found: ChapterData, alone: bool = True) -> View:
    """Each line of a search that had an effect. Unless `alone`, the chapter has its own finding."""
    rows = line_effects(found)
    rows = rows[rows.change.isin(rows.change[rows.verdict.isin(MOVED)])]
    if rows.empty:
        nothing = finding(strong("No line had a detectable effect."))
        return (
            (headline.status(found) if headline.no_claim(found) else nothing) if alone else View()
        )
    return (_answer(rows, rows) if alone else View()) + effects_chart(rows, found.origins)


def diagnosis(found: ChapterData) -> View:
    """What `diagnose` said, and the two files that it wrote."""
    folder = found.run and found.run.folder / found.round.name / "search" / "input"
    if not (folder and folder.is_dir()):
        return note("Not measured yet.")
    limits = json.loads((folder / "diagnosis.json").read_bytes())["limits"]
    files = {"The traffic that it saw": "seen.toml", "What it suggests": "suggested.conf"}
    return join(
        paragraph(
            strong(f"It named the limit {each['name']}. "), "{evidence} {advice}".format(**each)
        )
        for each in limits
    ) + join(folded(title, code((folder / name).read_text())) for title, name in files.items())


def confirmation(found: ChapterData) -> View:
    """The lines that a search kept, against none of them, measured afresh."""
    row: Any = next(found.judged.query("role == 'set'").itertuples(), None)
    if row is None:
        return note("There is no such measurement yet.")
    objective = objective_named(row.objective)
    outcome = "confirms the gain" if row.verdict == "faster" else "does not confirm a gain"
    before, after = (with_unit(value, row.unit) for value in (row.a_value, row.b_value))
    return paragraph(
        strong(f"That {outcome}:"), f" {objective.words} went from {before} to {after}."
    )
