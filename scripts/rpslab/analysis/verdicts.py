"""A contrast's ratio, interval and verdict. docs/method.md gives the rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal

from rpslab.analysis.doubts import Pair, said_of
from rpslab.analysis.readings import DELAYED_US, Reading, readings, solo_readings
from rpslab.analysis.statistics import Estimate, estimate, holm
from rpslab.model.objective import RATE, Objective, objective_named
from rpslab.store.documents import DamagedRun
from rpslab.store.records import Plan, StoredArm
from rpslab.store.runs import Run, StoredExperiment

Verdict = Literal[
    "faster",
    "slower",
    "no-detectable-effect",
    "inconclusive",
    "client-limited",
    "invalid",
    "already-set",
    "skipped",
]
FEWEST_SETUPS = 6
LIMITED_SHARE_ALLOWED = 0.25
FOREIGN_SHARE_ALLOWED = 0.15
# These test the method, show a shape, or choose what is then measured afresh.
ROLES_WITHOUT_CLAIM = {"control", "a-a", "planted", "sweep", "screen", "check", "guard", "line"}


@dataclass(frozen=True)
class Result:
    experiment: StoredExperiment
    name: str  # of the contrast; a comparison has one, named like itself
    a: StoredArm
    b: StoredArm
    verdict: Verdict = "inconclusive"
    reason: str = ""
    ratios: list[float] = field(default_factory=list)  # B's speed over A's, in each valid set-up
    estimate: Estimate | None = None  # from those
    pairs: list[Pair] = field(default_factory=list)  # the valid set-ups
    solo: dict[str, Reading] = field(default_factory=dict)

    @property
    def plan(self) -> Plan:
        return self.experiment.plan

    @property
    def objective(self) -> Objective:
        return objective_named(self.plan.judged_by)

    @property
    def chapter(self) -> str:
        return self.plan.chapter

    @property
    def judged(self) -> bool:
        """Whether the ratio says something about the arms."""
        return self.verdict in ("faster", "slower", "no-detectable-effect")

    @property
    def limited_setups(self) -> int:
        return sum(any(r.client_limited for r in pair["a"] + pair["b"]) for pair in self.pairs)

    @property
    def client_limited(self) -> bool:
        return self.limited_setups > LIMITED_SHARE_ALLOWED * len(self.pairs)

    @property
    def disturbance(self) -> str:
        """A warning, if other programs ran on the server's CPUs; else nothing."""
        share = self.mean("foreign_share") or 0
        if share <= FOREIGN_SHARE_ALLOWED or self.plan.generator != "wrk":
            return ""
        return (
            f"Other programs took {share:.0%} of the server's CPUs during {self.name}. "
            "That can hide an effect, or a client limit: measure on a quiet machine."
        )

    def said(self, what: Literal["doubts", "remarks"]) -> list[str]:
        return [
            f"In {self.name}, arm {arm.name} ({arm.server}): {text}."
            for side, arm in (("a", self.a), ("b", self.b))
            for text in said_of(side, self.pairs, what)
        ]

    @property
    def not_in_force(self) -> dict[str, str]:
        """The knobs that could not be set, or that something else masked, and why."""
        trials = (r.trial for pair in self.pairs[:1] for r in pair["a"] + pair["b"])
        return self.plan.left_out | {k: why for t in trials for k, why in t.masked.items()}

    def mean(self, figure: str, arms: str = "ab") -> float | None:
        """The mean of one of Reading's figures over the valid set-ups."""
        values = [getattr(r, figure) for pair in self.pairs for arm in arms for r in pair[arm]]
        return None if not values or math.isnan(mean := fmean(values)) else mean

    def change_in(self, figure: str) -> Estimate | None:
        """B over A for another of Reading's figures, such as `p99_us`."""
        ratios = [pair_ratio(pair, figure) for pair in self.pairs]
        return estimate(ratios) if ratios and all(ratio > 0 for ratio in ratios) else None


def pair_problems(pair: Pair) -> list[str]:
    return [f"{text} (arm {r.arm.name})" for r in pair["a"] + pair["b"] for text in r.problems]


def pair_ratio(pair: Pair, figure: str) -> float:
    a, b = (fmean(getattr(reading, figure) for reading in pair[arm]) for arm in "ab")
    return b / a if a else 0.0


def gain(objective: Objective, a: Sequence[Reading], b: Sequence[Reading]) -> float:
    """From one set-up's trials of each arm. Over 1 means that B is the better."""
    return objective.gain(*(fmean(map(objective.value, trials)) for trials in (a, b)))


def verdict_of(found: Estimate) -> Verdict:
    side = found.against(1)
    return "faster" if side == "above" else "slower" if side == "below" else "no-detectable-effect"


def judge(experiment: StoredExperiment) -> list[Result]:
    """One result for each of its contrasts."""
    arms = {arm.name: arm for arm in experiment.plan.arms}
    setups = [readings(experiment, setup) for setup in experiment.setups]
    return [
        _judged(Result(experiment, name, arms[a], arms[b]), setups)
        for name, (a, b) in experiment.plan.contrasts.items()
    ]


def _judged(result: Result, setups: list[list[Reading]]) -> Result:
    plan, arms = result.plan, {"a": result.a.name, "b": result.b.name}
    if plan.not_run:
        return replace(result, verdict=plan.not_run, reason=plan.reason)
    if reason := result.a.left_out or result.b.left_out:
        return replace(result, verdict="skipped", reason=reason)
    pairs = [
        {side: [r for r in setup if r.trial.arm == name] for side, name in arms.items()}
        for setup in setups
    ]
    for setup, pair in zip(result.experiment.setups, pairs, strict=True):
        if not all(pair.values()):
            raise DamagedRun(setup.folder / "trials.json", "lacks one of the two arms")
    spoiled = list(filter(None, map(pair_problems, pairs)))
    if spoiled and not any(r.faults for pair in pairs for r in pair["a"] + pair["b"]):
        # The figures count a failed request against its arm. If that arm is behind, it has lost.
        whole = _with_verdict(result, pairs, [])
        failed = {
            side: sum(r.failed or bool(r.problems) for p in pairs for r in p[side]) for side in arms
        }
        if whole.verdict == ("slower" if failed["b"] > failed["a"] else "faster"):
            return replace(whole, reason=f"requests failed: {spoiled[0][0]}")
    return _with_verdict(result, [pair for pair in pairs if not pair_problems(pair)], spoiled)


def _with_verdict(result: Result, valid: list[Pair], spoiled: list[list[str]]) -> Result:
    arms = {"a": result.a.name, "b": result.b.name}
    ratios = [gain(result.objective, pair["a"], pair["b"]) for pair in valid]
    if not all(ratio > 0 for ratio in ratios):
        return replace(result, reason=f"its trials give no figure for {result.objective.words}")
    alone = {side: solo_readings(result.experiment, name) for side, name in arms.items()}
    result = replace(
        result,
        ratios=ratios,
        estimate=estimate(ratios, result.objective.step) if ratios else None,
        pairs=valid,
        solo={side: found[0] for side, found in alone.items() if found and not found[0].problems},
    )
    verdict, reason = _verdict(result, spoiled)
    return replace(result, verdict=verdict, reason=reason)


def _verdict(result: Result, spoiled: list[list[str]]) -> tuple[Verdict, str]:
    """The one ladder: the first rule that applies gives the verdict."""
    plan, count, found = result.plan, len(result.pairs), result.estimate
    if spoiled:
        # Dropping the bad set-ups would keep the ones where a failing arm got lucky.
        return "invalid", f"in {len(spoiled)} of {count + len(spoiled)} repeats: {spoiled[0][0]}"
    if plan.no_claim:
        return "inconclusive", plan.no_claim
    # The server's CPU time per request is its own, whatever limits the rate.
    if result.client_limited and plan.judged_by != "cpu" and not _borne_out(result):
        return "client-limited", _how_limited(result)
    if count < plan.setups:
        return "inconclusive", f"only {count} of the {plan.setups} planned repeats finished"
    if count < FEWEST_SETUPS or found is None or found.low is None or found.high is None:
        return "inconclusive", f"a verdict takes {FEWEST_SETUPS} repeats, and this has {count}"
    if (verdict := verdict_of(found)) != "no-detectable-effect":
        return verdict, ""
    allowed = f"{found.low - 1:+.1%} to {found.high - 1:+.1%}"
    return "no-detectable-effect", f"the data still allow an effect of {allowed}"


def _borne_out(result: Result) -> bool:
    """Whether a difference shows in spite of a busy wrk, and the server's own cost explains it.

    A busy client hides differences, but it can also make one, if a change spares wrk some work.
    """
    rate, cost = result.estimate, result.change_in("work_cpu_us")
    if not (rate and cost) or result.objective is not RATE or len(result.pairs) < FEWEST_SETUPS:
        return False
    shows = {rate.against(1), cost.against(1)} == {"above", "below"}
    return shows and abs(math.log(cost.ratio)) >= abs(math.log(rate.ratio)) / 2


def _how_limited(result: Result) -> str:
    where = f"was the limit in {result.limited_setups} of {len(result.pairs)} repeats"
    if late := round(result.mean("late_share") or 0, 2):
        how = f"it sent {late:.0%} of the requests over {DELAYED_US / 1000:g} ms late"
        return f"{result.plan.generator} {where}: {how}"
    return (
        f"{result.plan.generator} {where}: its CPUs were {result.mean('client_busy'):.0%} busy "
        f"and the server's {result.mean('server_busy'):.0%}"
    )


def judge_run(run: Run, chapter: str = "") -> list[Result]:
    return [result for experiment in run.experiments(chapter) for result in judge(experiment)]


def confirmed(results: list[Result]) -> list[Result]:
    """Of one run's results, the effects that survive Holm's correction."""
    tested = [
        (result, result.estimate.p)
        for result in results
        if result.judged
        and result.plan.role not in ROLES_WITHOUT_CLAIM
        and result.estimate
        and result.estimate.p is not None
    ]
    stands = holm([p for _, p in tested])
    return [result for (result, _), kept in zip(tested, stands, strict=True) if kept]


def control_warning(run: Run) -> str:
    """Why the whole run is in doubt, if its A/A control found a difference; else nothing."""
    for result in judge_run(run, "baseline"):
        if result.plan.role == "a-a" and result.verdict in ("faster", "slower") and result.estimate:
            return (
                f"The A/A control of {run.id} failed: two identical servers differed by "
                f"{result.estimate.ratio - 1:+.1%}. Doubt every small effect in this run."
            )
    return ""
