"""The charts of a chapter's page."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from rpslab import charts
from rpslab.analysis.tables import OUR_SERVER
from rpslab.charts.columns import interval, percent
from rpslab.charts.rows import JUDGED
from rpslab.store.stacks import KERNEL
from rpslab.views import flame, headline, machines
from rpslab.views.cells import Cell, Value, strong
from rpslab.views.chapter_data import ChapterData
from rpslab.views.display import View, folded, note, paragraph
from rpslab.views.figures import chart
from rpslab.views.origins import ARTICLES
from rpslab.views.tabular import numbers
from rpslab.views.testbed import conditions_view

ESTIMATE = ["ratio", "low", "high", "verdict"]
INDIRECT_EFFECTS = (
    "A prediction assumes that all other work costs the same as before. But a change also moves "
    "what stays in the processor's caches, and how many requests are served in one batch. The "
    "lab does not measure those."
)
STEPS_ADD_UP = (
    "A row that names one tuning shows what it adds once the earlier tunings are on. That can "
    "differ from its gain alone, which its own chapter gives."
)


def results(found: ChapterData) -> View:
    """The finding and its chart, then the run's other comparisons and the small print."""
    view = headline.headline(found) + headline.warnings(found)
    others = found.comparisons.query("role != 'step'")
    effects = found.effects.query("role != 'step'")
    if found.main or not len(others):
        effects = found.of(effects, "")
        view += _on_every_machine(found, effects)
        # Other traffic has a chart of its own.
        others = others[~others.comparison.astype(str).str.contains("-under-")]
    # The chart above has the main comparison, unless that has a figure and no verdict.
    drawn = found.main and (found.main.verdict in JUDGED or pd.isna(found.main.ratio))
    if len(others) > bool(drawn):
        view += _in_this_run(found, others)
    return view + _small_print(found, effects)


def _on_every_machine(found: ChapterData, effects: pd.DataFrame) -> View:
    """The chapter's own comparison, beside the published gains."""
    ours = machines.judged(effects)
    ours = machines.cited(ours).assign(source=ours.machine)
    theirs = headline.published_steps(found.round.published).dropna(subset="ratio")
    rows = pd.concat([ours, theirs]).reindex(columns=["source", *ESTIMATE, "runs", "note", "cited"])
    if rows.empty:
        return View()
    title = f"Change in {machines.figure_words(ours)}"
    title += ", with its 95% interval" if len(ours) else ", as the articles published it"
    origins = [*machines.origins(ours), *(ARTICLES[name] for name in theirs.article)]
    return chart(charts.forest(rows, "source"), rows, title, origins) + _who_is_who(found, ours)


def _who_is_who(found: ChapterData, ours: pd.DataFrame) -> View:
    """For a reader who has seen no other page."""
    said: list[Value] = [
        "This lab repeats the tunings from ",
        Cell("two articles", link="../docs/credits.md"),
        ", by Marc Richards and Fei Lianghong.",
    ]
    if OUR_SERVER in set(ours.server):
        said.append(f" Our test server is {OUR_SERVER}, a minimal HTTP server in C.")
    for row in ours.query("runs > 1").itertuples():
        said.append(f" The figure for {row.machine} is the average of {row.runs} runs.")
    if unchanged := headline.never_set(found.round.name, found.every_run, ours):
        said.append(f" Our machines could not test changing {unchanged}.")
    return note(*said)


def _in_this_run(found: ChapterData, rows: pd.DataFrame) -> View:
    rows = rows.assign(
        what=[*map(found.in_words, rows.comparison)],
        note=rows.reason.where(~rows.verdict.isin(JUDGED)),
    )
    rows = rows[["what", *ESTIMATE, "confirmed", "comparison", "note", "link"]]
    if rows.ratio.isna().all():
        return folded("What this run could not measure", numbers(rows[["what", "note"]]))
    title = f"Each change in this run: its effect on {machines.figure_words(found.judged)}"
    return chart(charts.forest(rows, "what"), rows, title, found.origins)


def _small_print(found: ChapterData, effects: pd.DataFrame) -> View:
    view = conditions_view(found.run, found.round.name)
    said = machines.small_print(effects, found.repeats)
    if found.main and found.main.verdict in JUDGED and found.main.objective == "rate":
        shared = " Both run on the same CPUs, so each gets about half of its usual rate."
        said += note(
            f"This run repeats the comparison {found.main.setups:.0f} times, each time with "
            "fresh servers before and after the change. Its result is their geometric mean.",
            shared if found.main.method == "duet" else "",
        ) + numbers(found.setups(), "each repeat", found.origins)
    return view + (folded("The repeats behind the result", said) if said.parts else View())


def conditions(found: ChapterData) -> View:
    """Other machines' results, then the testbed, what was left out, and what changed."""
    rows = found.effects.query("machines > 1 or runs > 1")
    view = machines.small_print(found.effects, found.repeats)
    if len(machines.judged(rows)):
        rows = machines.cited(machines.without_invalid_figures(rows))
        rows = rows.assign(what=[*map(found.in_words, rows.comparison)])
        shown = rows[["what", "machine", *ESTIMATE, "runs", "cited"]]
        title = "On every machine. Lines are 95% intervals, and figures span the machines"
        figure = charts.forest(shown, "what", by="machine")
        if found.round.climb:
            view = note(STEPS_ADD_UP) + view
        view = chart(figure, shown, title, machines.origins(rows)) + view
    return view + conditions_view(found.run, found.round.name)


def check(
    found: ChapterData,
    predicted: Mapping[str, float],
    comparison: str = "",
    leaves_out: str = INDIRECT_EFFECTS,
) -> View:
    """Ratios that a chapter predicts, by their source, beside the one that it measured.
    `leaves_out` says why a prediction may miss."""
    seen = found.of(found.judged, comparison)
    known = {source: ratio for source, ratio in predicted.items() if pd.notna(ratio)}
    if seen.empty:
        said = "This run has no measurement to set a prediction against."
        if comparison in found.round.variants:
            said += f" To measure it, use scripts/lab run {found.round.name}."
        return paragraph(said)
    row: Any = next(seen.itertuples())
    view = paragraph(f"In this one run, the change was {interval(row)}.")
    misses = {source: max(row.low - r, r - row.high) >= 0.0005 for source, r in known.items()}
    for source, ratio in known.items():
        miss = "That is too high." if ratio > row.high else "That is too low."
        outcome = strong(miss if misses[source] else "That fits the measurement.")
        view += paragraph(f"From {source}, the prediction is {percent(ratio)}. ", outcome)
    view += paragraph(leaves_out) if any(misses.values()) else View()
    for source in predicted.keys() - known.keys():
        view += note(f"This run did not measure enough for a prediction from {source}.")
    guesses = pd.DataFrame({"basis": [*known], "ratio": [*known.values()]}, dtype=object)
    rows = pd.concat([seen.assign(basis="measured"), guesses.assign(verdict="predicted")])
    rows = rows[["basis", *ESTIMATE]].astype({"ratio": float})
    title = "Measured and predicted"
    drawn = chart(charts.forest(rows, "basis"), rows, title, found.origins)
    return view + drawn if known else view


def flame_graph(found: ChapterData, comparison: str = "") -> View:
    """Both arms' profiles and their difference, for the main comparison unless one is named."""
    stacks, name = found.stacks(comparison), found.chosen(comparison)
    if stacks.empty:
        return paragraph(f"There is no flame graph: {_why_no_profile(found, name).rstrip('.')}.")
    title, frames = "Where the server's CPU time goes", found.round.frames
    view = flame.flame_graph(stacks, title, found.origins, frames, _drift(found, name))
    shares = [found.under(frame, comparison=name).share for frame in frames]
    named = pd.DataFrame(
        [[*each, "" if each.any() else "absent here"] for each in shares],
        columns=["Before: share", "After: share", "note"],
    )
    named.insert(0, "function", frames)
    files = Cell("Folded stacks, SVGs and perf's warnings", link=found.link(name))
    return view + (numbers(named) if frames else View()) + note(files)


def explain(found: ChapterData, comparison: str = "") -> View:
    """The functions whose own cost moved most."""
    stacks, name = found.stacks(comparison), found.chosen(comparison)
    if stacks.arm.nunique() < 2:
        return note("There are no profiles from before and after the change to compare.")
    own, shift = flame.costs(stacks, own=True), _drift(found, name)
    most = own.loc[(own.b - own.a * shift).abs().nlargest(8).index]
    most = most.rename(lambda f: f.removesuffix(KERNEL) if KERNEL in f else f"{f} (user)")
    rows = most.rename(columns=flame.ARM_NAMES).reset_index()
    rows = rows.melt("function", value_name="ns_per_request")
    figure = charts.bars(rows, "ns_per_request", "function", by="arm")
    title = "The functions whose own CPU time moved most"
    said = (
        f"Under perf, a request took {own.a.sum():,.0f} ns before and {own.b.sum():,.0f} ns "
        "after. That is a single sample of each, so for the size, trust the result at the top."
    )
    if shift != 1:
        said += (
            f" A typical function moved by {percent(shift)}; those shown moved most beyond that."
        )
    return chart(figure, rows, title, found.origins) + note(said)


def waterfall(found: ChapterData, names: Mapping[str, str] | None = None) -> View:
    """The ladder: each round on top of those before it. `names` has words for the rounds."""
    steps = found.comparisons.query("role == 'step'")[["subject", *ESTIMATE, "link"]]
    steps = steps.rename(columns={"subject": "tuning"}).replace({"tuning": dict(names or {})})
    if steps.empty:
        return paragraph("The steps are not measured.")
    title = "What each tuning adds to those above it"
    return chart(charts.waterfall(steps, "tuning"), steps, title, found.origins)


def _drift(found: ChapterData, name: str) -> float:
    stacks, duet = found.stacks(name), (found.of(found.comparisons, name).method == "duet").any()
    return 1 if duet or stacks.arm.nunique() < 2 else flame.drift(stacks)


def _why_no_profile(found: ChapterData, name: str) -> str:
    notes = found.of(found.tables.trials, name).profile_note
    if notes.empty:
        return "this run did not measure the change"
    return next(filter(None, notes), "this run has no valid profile")
