"""A chapter's finding in a sentence or two, computed from its results."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from rpslab.analysis import articles
from rpslab.analysis.edits import edited
from rpslab.analysis.pooling import is_smoke
from rpslab.analysis.tables import Tables
from rpslab.analysis.verdicts import Result
from rpslab.chapters.round import Published, Round
from rpslab.charts.columns import counted, listed, percent, roughly, rounded
from rpslab.charts.rows import JUDGED
from rpslab.model.traffic import Traffic
from rpslab.model.traffic_files import built_in_traffic
from rpslab.views import machines
from rpslab.views.cells import Cell, Value, strong
from rpslab.views.chapter_data import ChapterData
from rpslab.views.display import View, finding, join, warning
from rpslab.views.origins import ARTICLES

P99_WORTH_SAYING = 1.1
LOSS_WORTH_SAYING = 0.97
_NO_VERDICT = {
    "skipped": "Not measured here.",
    "already-set": "Already set on this host.",
    "inconclusive": "Inconclusive.",
    "client-limited": "No verdict: the load generator was the limit.",
    "invalid": "No verdict: the trials were invalid.",
}


@dataclass(frozen=True)
class Harm:
    words: str  # a sentence, with no full stop
    times: float  # how much worse, to rank harms by
    run: str

    @property
    def said(self) -> list[Value]:
        return [self.words, " (", Cell("see the run", link=f"../docs/runs/{self.run}.md"), ")."]

    @property
    def as_a_but(self) -> list[Value]:
        return [f" But {self.words[0].lower()}{self.words[1:]}", *self.said[1:]]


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
        source=source.mask(shared, source + ", with other changes"),
        verdict="published",
        shared=shared,
        cited=[str(ARTICLES[name]) for name in steps.article],
        note=name.mask(shared, name + "; it has other changes in it too"),
    )[["source", "ratio", "verdict", "note", "rate", "article", "processor", "shared", "cited"]]


def headline(found: ChapterData) -> View:
    """The finding, with the worst harm that the same knobs did. With none, the articles' gain."""
    if said := no_claim(found):
        return finding(*said, _theirs(found.round.published))
    already_said = (found.of(found.effects, "").verdict == "slower").any()
    worst = [] if already_said else costs(found)[:1]
    return finding(*_ours(found), *(piece for harm in worst for piece in harm.as_a_but))


def status(found: ChapterData) -> View:
    """For a chapter that words its own finding: why there is none, and any cause for doubt."""
    return (finding(*said) if (said := no_claim(found)) else View()) + warnings(found)


def warnings(found: ChapterData) -> View:
    texts = [*filter(None, found.comparisons.warning.dropna())][:1]
    stored = found.run.experiments(found.round.name) if found.run else []
    if any(edited(found.round, each.plan) for each in stored):
        texts.append("The chapter's settings were edited since this run, which used the old ones.")
    return join(map(warning, texts))


def costs(found: ChapterData) -> list[Harm]:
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
    return [strong(_NO_VERDICT[row.verdict]), f" The reason, on {row.machine}: {reason}."]


def _ours(found: ChapterData) -> list[Value]:
    main, round = found.main, found.round
    if main is None or (main.verdict == "skipped" and len(found.judged)):
        return _among_several(found)
    if main.verdict not in JUDGED:
        return _no_verdict(main)
    if main.role == "a-a":
        return _against_itself(main)
    change = round.change or ("Stacking every tuning" if main.role == "ladder" else "This tuning")
    claim, rest = machines.answer(change, machines.judged(found.of(found.effects, main.comparison)))
    return [strong(claim), rest, baseline(round)]


def _against_itself(row: Any) -> list[Value]:
    server = machines.server_words(row.server)
    if row.verdict != JUDGED[-1]:
        wrong = f"The method failed: it found one copy of {server} {machines.size([row.ratio])}"
        return [strong(wrong), f" than an identical copy, on {row.machine}."]
    resolved = roughly([(row.high - row.low) / 2])
    return [
        strong(f"Two identical copies of {server} tied, as they should."),
        f" On {row.machine}, the method can detect a change of about {resolved}.",
    ]


def _among_several(found: ChapterData) -> list[Value]:
    rows = found.comparisons
    judged = machines.judged(rows)
    sure = judged[(judged.verdict != JUDGED[-1]) & judged.confirmed.eq(True)]
    server = machines.server_words(rows.server.iloc[0])
    claim = f"{len(sure) or 'None'} of {len(judged)} changes made a clear difference to {server}"
    said = f" on {rows.machine.iloc[0]}."
    largest = sure.loc[(sure.ratio - 1).abs().nlargest(2).index]
    for name, ratio in zip(largest.comparison, largest.ratio, strict=True):
        said += f" {found.in_words(name)} made it {machines.size([ratio])}."
    if len(sure) < (judged.verdict != JUDGED[-1]).sum():
        said += " Among this many, an interval can miss zero by chance."
    if others := len(rows) - len(judged):
        said += f" Another {others} could not be judged there."
    return [strong(claim), said]


def baseline(round: Round) -> str:
    """A sentence that names what the round is measured against, unless that is stock."""
    if not (round.against or round.baseline):
        return ""
    return f" That is against {round.baseline or 'a starting point of its own'}."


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


def _longer_tail(chapter: str, lab: Tables, server: str) -> list[Harm]:
    """The round's worst cost at p99, if its set-ups show one. A duet's pauses are in its
    latencies, so the times that are quoted come from each arm alone."""
    rises = [
        (rise.ratio, result)
        for result in _newest_results(chapter, lab, server).get("", {}).values()
        if (rise := result.change_in("p99_us")) and (rise.low or 0) > P99_WORTH_SAYING
    ]
    if not rises:
        return []
    ratio, worst = max(rises, key=lambda each: each[0])
    rose = f"by {roughly([ratio - 1])}"
    if len(worst.solo) == 2:
        before, after = (rounded(worst.solo[arm].p99_us / 1000) for arm in "ab")
        rose = f"from {before} ms to {after} ms"
    return [Harm(f"Its p99 latency rose {rose}", ratio, worst.experiment.run.id)]


def harms(chapter: str, lab: Tables, server: str) -> list[Harm]:
    """Where the round's own knobs were measured to do harm, the worst first."""
    found = _longer_tail(chapter, lab, server)
    for when, each in _newest_results(chapter, lab, server).items():
        slower = {
            result.experiment.run.id: result.estimate.ratio
            for result in each.values()
            if result.verdict == "slower" and result.estimate
            if result.estimate.ratio < LOSS_WORTH_SAYING
        }
        if when and slower:
            some = f" on {len(slower)} of {len(each)} machines" if len(slower) < len(each) else ""
            words = f"{when}, it made the server {machines.size(slower.values())}{some}"
            worst = min(slower, key=slower.__getitem__)
            found.append(Harm(words, 1 / slower[worst], worst))
    return sorted(found, key=lambda harm: -harm.times)


def _when(chapter: str, own: Result | None, other: Result) -> str | None:
    plan = other.plan
    if other is own:
        return ""
    if (plan.role, plan.subject) == ("step", chapter):
        return "Added on top of the other tunings"
    if not own or (plan.chapter, plan.changes) != (chapter, own.plan.changes):
        return None
    if "-under-" in other.name:
        words = traffic_words(plan.b.load.kind)
        return words[0].upper() + words[1:]
    count = plan.b.load.connections
    same = count == own.plan.b.load.connections
    return f"In {other.name}" if same else f"With {counted(count, 'connection')}"
