"""The charts of a chapter's page."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from rpslab import charts
from rpslab.charts.columns import interval, percent
from rpslab.charts.rows import JUDGED
from rpslab.store.stacks import KERNEL
from rpslab.views import flame, headline, machines
from rpslab.views.cells import Cell, strong
from rpslab.views.chapter_data import ChapterData
from rpslab.views.display import View, note, paragraph
from rpslab.views.figures import chart
from rpslab.views.origins import ARTICLES
from rpslab.views.tabular import numbers
from rpslab.views.testbed import conditions_view

ESTIMATE = ["ratio", "low", "high", "verdict"]


def results(found: ChapterData) -> View:
    """The finding, then each comparison beside the published gains."""
    ours = found.comparisons.query("role != 'step'")
    if found.main:  # other traffic has a chart of its own
        ours = ours[~ours.comparison.str.contains("-under-")]
    how = [f"{row.setups:.0f} {row.method} set-ups" for row in ours.itertuples()]
    ours = ours.assign(note=ours.reason.where(~ours.verdict.isin(JUDGED), how))
    steps = headline.published_steps(found.round.published)
    theirs = steps.assign(comparison=steps.source).dropna(subset="ratio")
    rows = pd.concat([ours, theirs])[["comparison", *ESTIMATE, "note", "link"]]
    drawn, origins = theirs, [ARTICLES[name] for name in theirs.article]
    title = f"Change in {machines.figure_words(ours)}"
    if ours.ratio.notna().any():
        drawn, origins = rows, [*found.origins, *origins]
        title += " in this run, with its 95% interval"
    figure = charts.forest(drawn.reindex(columns=["comparison", *ESTIMATE, "note"]))
    effects = found.effects
    if found.main and len(machines.judged(found.of(effects, ""))):
        effects = found.of(effects, "")
    view = headline.headline(found) + headline.warnings(found)
    view += machines.every_machine(effects, found.repeats)
    view += chart(figure, rows, title, origins, fold=False) if len(rows) else View()
    return view + conditions_view(found.run, found.round.name)


def conditions(found: ChapterData) -> View:
    """Other machines' results, then the testbed, what was left out, and what changed."""
    others = machines.every_machine(found.effects, found.repeats)
    return others + conditions_view(found.run, found.round.name)


def check(found: ChapterData, predicted: Mapping[str, float], comparison: str = "") -> View:
    """Ratios that a chapter predicts, by their source, beside the one that it measured."""
    seen = found.of(found.judged, comparison)
    known = {source: ratio for source, ratio in predicted.items() if pd.notna(ratio)}
    if seen.empty:
        said = "This run has no measurement to set a prediction against."
        if comparison in found.round.variants:
            said += f" It is a variant, which scripts/lab run {found.round.name} measures."
        return paragraph(said)
    row: Any = next(seen.itertuples())
    view = paragraph(f"The measured change was {interval(row)}.")
    for source, ratio in known.items():
        miss = 100 * max(row.low - ratio, ratio - row.high)
        side = "above" if ratio > row.high else "below"
        disagree = f"They disagree: that is {miss:.1f} points {side} the interval."
        said = disagree if miss >= 0.05 else "They agree."
        view += paragraph(f"From {source}, the prediction is {percent(ratio)}. ", strong(said))
    for source in predicted.keys() - known.keys():
        view += note(f"This run lacks what a prediction from {source} needs.")
    guesses = pd.DataFrame({"basis": [*known], "ratio": [*known.values()]}, dtype=object)
    rows = pd.concat([seen.assign(basis="measured"), guesses.assign(verdict="predicted")])
    rows = rows[["basis", *ESTIMATE]].astype({"ratio": float})
    title = f"Measured and predicted: {row.comparison}"
    drawn = chart(charts.forest(rows, "basis"), rows, title, found.origins)
    return view + drawn if known else view


def flame_graph(found: ChapterData, comparison: str = "") -> View:
    """Both arms' profiles and their difference, for the main comparison unless one is named."""
    stacks, name = found.stacks(comparison), found.chosen(comparison)
    if stacks.empty:
        return paragraph(f"There is no flame graph: {_why_no_profile(found, name).rstrip('.')}.")
    title, frames = f"Where the server's CPU time goes: {name}", found.round.frames
    view = flame.flame_graph(stacks, title, found.origins, frames, _drift(found, name))
    shares = [found.under(frame, comparison=name).share for frame in frames]
    named = pd.DataFrame(
        [[*each, "" if each.any() else "absent here"] for each in shares],
        columns=["a_share", "b_share", "note"],
    )
    named.insert(0, "function", frames)
    files = Cell("Folded stacks, SVGs and perf's warnings", link=found.link(name))
    return view + (numbers(named) if frames else View()) + note(files)


def explain(found: ChapterData, comparison: str = "") -> View:
    """The functions whose own cost moved most."""
    stacks, name = found.stacks(comparison), found.chosen(comparison)
    if stacks.arm.nunique() < 2:
        return note("With no profile of each arm, the functions' costs cannot be compared.")
    own, shift = flame.costs(stacks, own=True), _drift(found, name)
    most = own.loc[(own.b - own.a * shift).abs().nlargest(8).index]
    most = most.rename(lambda f: f.removesuffix(KERNEL) if KERNEL in f else f"{f} (user)")
    rows = most.rename(columns=flame.ARM_NAMES).reset_index()
    rows = rows.melt("function", value_name="ns_per_request")
    figure = charts.bars(rows, "ns_per_request", "function", by="arm")
    title = "The functions whose own CPU time moved most"
    said = (
        f"Under perf, a request took {own.a.sum():,.0f} ns before and {own.b.sum():,.0f} ns "
        "after. That is one profile of each arm: for the size of the effect, trust the ratio."
    )
    if shift != 1:
        said += (
            f" The median function moved by {percent(shift)}; those shown moved most beyond that."
        )
    return chart(figure, rows, title, found.origins) + note(said)


def waterfall(found: ChapterData) -> View:
    """The ladder: each round on top of those before it."""
    steps = found.comparisons.query("role == 'step'")[["subject", *ESTIMATE, "link"]]
    steps = steps.rename(columns={"subject": "round"})
    if steps.empty:
        return paragraph("The ladder is not measured.")
    title = "The ladder: each round on top of those before it"
    return chart(charts.waterfall(steps, "round"), steps, title, found.origins)


def _drift(found: ChapterData, name: str) -> float:
    stacks, duet = found.stacks(name), (found.of(found.comparisons, name).method == "duet").any()
    return 1 if duet or stacks.arm.nunique() < 2 else flame.drift(stacks)


def _why_no_profile(found: ChapterData, name: str) -> str:
    notes = found.of(found.tables.trials, name).profile_note
    reasons = [*found.of(found.tables.arms, name).left_out, *notes]
    return next(
        filter(None, reasons), "it has no valid profile" if reasons else "it is not measured"
    )
