"""Which results stand for a machine, its repeats pooled, and whether two effects differ."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean, variance

from rpslab.analysis.statistics import Mean, holm
from rpslab.analysis.verdicts import Result
from rpslab.store.runs import Run


def is_smoke(run: Run) -> bool:
    return run.manifest.profile == "smoke"


def is_finished(result: Result) -> bool:
    return bool(result.plan.not_run) or len(result.experiment.setups) >= result.plan.setups


def standing(run: Run, results: Sequence[Result]) -> tuple[bool, bool, bool, str]:
    """Sorts the run that best speaks for these results last. Being newer only breaks a tie."""
    judged = any(result.judged for result in results)
    return not is_smoke(run), all(map(is_finished, results)), judged, run.id


def log_mean(results: Sequence[Result]) -> Mean:
    """The logarithm of a ratio, from one judged result or from repeats of it in several runs.

    Among repeats, the run is the unit of replication, so their drift is in the interval. Runs
    that happen to agree count for no more than their set-ups support (Knapp and Hartung, 2003).
    """
    runs = [Mean.of([math.log(ratio) for ratio in result.ratios]) for result in results]
    found = runs[0]
    if len(runs) > 1:
        between, within = Mean.of([run.value for run in runs]), fmean(run.variance for run in runs)
        found = replace(between, variance=max(between.variance, within / len(runs)))
    return found.no_finer_than(results[0].objective.step)


def _design(result: Result) -> list[object]:
    """What two results must share to be repeats. A field at its default is as good as absent."""
    arms = [arm.model_dump(exclude_defaults=True) for arm in (result.a, result.b)]
    return [result.plan.method, *arms]


@dataclass(frozen=True)
class Effect:
    """One comparison on one machine, with one server."""

    repeats: list[Result]  # oldest first; only judged results are ever more than one
    passed_over: dict[str, str]  # by run id: why it does not count

    @classmethod
    def of(cls, results: Sequence[Result]) -> "Effect":
        best = max(results, key=lambda result: standing(result.experiment.run, [result]))
        reasons = {r.experiment.run.id: _why_not(r, best) for r in results if r is not best}
        passed_over = {run: why for run, why in reasons.items() if why}
        return cls([r for r in results if r.experiment.run.id not in passed_over], passed_over)

    @property
    def newest(self) -> Result:
        return self.repeats[-1]

    @property
    def drift(self) -> float | None:
        """The standard deviation between runs, beyond what their set-ups explain."""
        if len(self.repeats) < 2:
            return None
        runs = [log_mean([result]) for result in self.repeats]
        beyond = variance(run.value for run in runs) - fmean(run.variance for run in runs)
        return math.sqrt(max(beyond, 0))


def _why_not(result: Result, best: Result) -> str:
    if is_smoke(result.experiment.run):
        return "a smoke run"
    if not is_finished(result):
        return "unfinished"
    if not (result.judged and best.judged):
        return result.verdict
    return "another build, load or group of settings" if _design(result) != _design(best) else ""


def effects(results: Iterable[Result]) -> list[list[Effect]]:
    """For each server and comparison, its effect on each machine. Give the oldest results first."""
    found: dict[tuple[str, ...], dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        run = result.experiment.run
        if result.plan.role != "compare":  # each of those asks a question of its own
            found[run.manifest.server, result.chapter, result.name][run.identity.id].append(result)
    return [list(map(Effect.of, machines.values())) for machines in found.values()]


def agree(machines: Sequence[Effect]) -> bool | None:
    """Whether no two differ by more than their intervals allow; None unless two have a verdict."""
    known = [log_mean(effect.repeats) for effect in machines if effect.newest.judged]
    tests = [(a - b).p for a, b in combinations(known, 2)]
    return not any(holm(tests)) if tests else None
