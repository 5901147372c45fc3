"""A chapter's finding in a sentence or two, computed from its results."""

from typing import Any

import pandas as pd

from rpslab.analysis import articles
from rpslab.analysis.edits import edited
from rpslab.analysis.pooling import is_smoke
from rpslab.analysis.tables import Tables
from rpslab.analysis.verdicts import Result
from rpslab.chapters.round import Published, Round
from rpslab.charts.columns import counted, interval, listed, percent, rounded
from rpslab.charts.rows import JUDGED
from rpslab.model.traffic import Traffic
from rpslab.model.traffic_files import built_in_traffic
from rpslab.views import machines
from rpslab.views.cells import Value, strong
from rpslab.views.chapter_data import ChapterData
from rpslab.views.display import View, finding, join, warning

P99_WORTH_SAYING = 1.1
_NO_VERDICT = {
    "skipped": "Not measured here.",
    "already-set": "Already set on this host.",
    "inconclusive": "Inconclusive.",
    "client-limited": "No verdict: the load generator was the limit.",
    "invalid": "No verdict: the trials were invalid.",
}


def traffic_words(kind: str) -> str:
    """To end a sentence."""
    return (built_in_traffic().get(kind) or Traffic(name=kind)).in_words


def published_steps(repeated: Published) -> pd.DataFrame:
    """The articles' steps that a round repeats, as rows for `charts.forest`."""
    table = articles.published()
    wanted = table.article.map({"richards": repeated.richards, "fei": repeated.fei})
    steps = table[(table.server == articles.SERVER) & (table["round"] == wanted)]
    fei = steps.article == "fei"
    shared = (fei & repeated.shared) | (~fei & (steps["round"] == articles.RICHARDS_SHARED_STEP))
    name = "step " + steps["round"].astype(str) + ", " + steps.round_name
    source = steps.article.str.title() + ", " + steps.processor
    return steps.assign(
        source=source.mask(shared, source + ", combined step"),
        verdict="published",
        shared=shared,
        note=name.mask(shared, name + "; it has other changes in it too"),
    )[["source", "ratio", "verdict", "note", "rate", "article", "processor", "shared"]]


def headline(found: ChapterData) -> View:
    """The finding, with any harm that the same knobs did, and what the articles published."""
    said = no_claim(found) or _ours(found)
    return finding(*said, *(f" {harm}" for harm in costs(found)), _theirs(found.round.published))


def status(found: ChapterData) -> View:
    """For a chapter that words its own finding: why there is none, and any cause for doubt."""
    return (finding(*said) if (said := no_claim(found)) else View()) + warnings(found)


def warnings(found: ChapterData) -> View:
    texts = [*filter(None, found.comparisons.warning.dropna())][:1]
    stored = found.run.experiments(found.round.name) if found.run else []
    if any(edited(found.round, each.plan) for each in stored):
        texts.append("The round has been edited since this run. The figures are for it as it was.")
    return join(map(warning, texts))


def costs(found: ChapterData) -> list[str]:
    return harms(found.round.name, found.every_run, found.run.manifest.server) if found.run else []


def _theirs(repeated: Published) -> str:
    said, steps = "", published_steps(repeated).dropna(subset="ratio")
    for article, rows in steps.groupby("article", sort=False):
        gains = listed(map("{} on {}".format, map(percent, rows.ratio), rows.processor))
        shared = ", for a step with other changes in it" if rows.shared.any() else ""
        said += f" {str(article).title()} published {gains}{shared}."
    return said


def no_claim(found: ChapterData) -> list[Value]:
    if found.run is None or not found.tables.opened:
        return [strong("Not measured yet.")]
    if is_smoke(found.run):
        shows = f" It shows that the chapter runs on {found.run.machine}, and claims nothing."
        return [strong("Smoke run only."), shows]
    if found.judged.empty and len(found.comparisons):
        return _no_verdict(found.main or next(found.comparisons.itertuples()))
    return []


def _no_verdict(row: Any) -> list[Value]:
    reason = row.reason.rstrip(".")
    if row.verdict == "skipped" and row.left_out:  # one cause will do: the table has each knob's
        reason = row.left_out.split("; ")[0].partition(": ")[2]
    return [strong(_NO_VERDICT[row.verdict]), f" On {row.machine}, {reason}."]


def _ours(found: ChapterData) -> list[Value]:
    main, round = found.main, found.round
    if main is None or (main.verdict == "skipped" and len(found.judged)):
        return _among_several(found.comparisons)
    if main.verdict not in JUDGED:
        return _no_verdict(main)
    if main.role == "a-a":
        did = "tied with" if main.verdict == JUDGED[-1] else "wrongly differed from"
        figure = "rate" if main.objective == "rate" else "speed"
        size = f". On {main.machine}, its {figure} changed by {interval(main)}."
        return [strong(f"Untouched, {main.server} {did} itself"), size]
    change = round.change or ("The whole ladder" if main.role == "ladder" else "This round")
    each = machines.judged(found.of(found.effects, main.comparison))
    said = f"{baseline(round)}. {machines.sizes(each)}"
    if unchanged := never_set(round.name, found.every_run, each):
        said += f" That is without {unchanged}, which the testbed could not change."
    return [strong(machines.answer(change, each)), said]


def _among_several(rows: pd.DataFrame) -> list[Value]:
    judged = machines.judged(rows)
    moved = judged[judged.verdict != "no-detectable-effect"]
    named = listed(map("{} ({})".format, moved.comparison, map(percent, moved.ratio)))
    said = f" found an effect on {rows.machine.iloc[0]}" + (f": {named}." if len(moved) else ".")
    if doubtful := [*moved.comparison[~moved.confirmed.eq(True)]]:
        said += f" Among so many, {listed(doubtful)} may be chance."
    if others := len(rows) - len(judged):
        said += f" Another {others} gave no verdict."
    return [strong(f"{len(moved) or 'None'} of {len(judged)} comparisons"), said]


def baseline(round: Round) -> str:
    """A clause that names what the round is measured against, unless that is stock."""
    if not (round.against or round.baseline):
        return ""
    return f", against {round.baseline or 'its own starting point, not stock'}"


def never_set(chapter: str, lab: Tables, effects: pd.DataFrame) -> str:
    """The round's knobs that every one of these runs left out, and so say nothing about."""
    left_out = [
        result.plan.left_out
        for run in lab.chapter(chapter).opened
        if run.id in set(effects.run)
        for result in lab.results(run)
        if (result.chapter, result.plan.role) == (chapter, "round")
    ]
    knobs = [knob for knob in next(iter(left_out), {}) if all(knob in each for each in left_out)]
    return listed(knob.split()[-1] for knob in knobs) if knobs else ""


def _newest_results(chapter: str, lab: Tables, server: str) -> dict[str, dict[str, Result]]:
    """Each machine's newest result for the round's own knobs, by the words for when they were
    tried. The round itself is under no words."""
    newest: dict[str, dict[str, Result]] = {}
    for run in lab.chapter(chapter).opened:
        if run.manifest.server == server and not is_smoke(run):
            results = lab.results(run)
            own = next((r for r in results if (r.chapter, r.plan.role) == (chapter, "round")), None)
            for other in results:
                if other.judged and (when := _when(chapter, own, other)) is not None:
                    newest.setdefault(when, {})[run.identity.id] = other
    return newest


def _longer_tail(chapter: str, lab: Tables, server: str) -> str:
    """The round's worst cost at p99, if its set-ups show one. A duet's pauses are in its
    latencies, so the times that are quoted come from each arm alone."""
    rises = [
        (rise.ratio, result)
        for result in _newest_results(chapter, lab, server).get("", {}).values()
        if (rise := result.change_in("p99_us")) and (rise.low or 0) > P99_WORTH_SAYING
    ]
    if not rises:
        return ""
    ratio, worst = max(rises, key=lambda each: each[0])
    if len(worst.solo) < 2:
        return f"p99 latency rose by {percent(ratio)}"
    before, after = (rounded(worst.solo[arm].p99_us / 1000) for arm in "ab")
    return f"p99 latency rose from {before} ms to {after} ms, with each server run alone"


def harms(chapter: str, lab: Tables, server: str) -> list[str]:
    """Where the round's own knobs were measured to do harm, with the range over machines."""
    said = [f"Its {tail}."] if (tail := _longer_tail(chapter, lab, server)) else []
    for when, each in _newest_results(chapter, lab, server).items():
        slower = [r.estimate.ratio for r in each.values() if r.verdict == "slower" and r.estimate]
        if when and slower:
            size = machines.spread(pd.DataFrame({"ratio": slower}))
            some = f" on {len(slower)} of {len(each)} machines" if len(slower) < len(each) else ""
            by_rate = all(result.plan.judged_by == "rate" for result in each.values())
            said.append(f"{when}, it lowered the {'rate' if by_rate else 'speed'}{some}: {size}.")
    return said


def _when(chapter: str, own: Result | None, other: Result) -> str | None:
    plan = other.plan
    if other is own:
        return ""
    if (plan.role, plan.subject) == ("step", chapter):
        return "On top of the rounds before it in the ladder"
    if not own or (plan.chapter, plan.changes) != (chapter, own.plan.changes):
        return None
    if "-under-" in other.name:
        words = traffic_words(plan.b.load.kind)
        return words[0].upper() + words[1:]
    count = plan.b.load.connections
    same = count == own.plan.b.load.connections
    return f"In {other.name}" if same else f"With {counted(count, 'connection')}"
