"""The figure that decides an experiment, with its unit and its good direction."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol


class TrialValues(Protocol):
    """What a trial measured. A figure that it did not count is NaN."""

    @property
    def rate(self) -> float: ...

    @property
    def work_cpu_us(self) -> float: ...

    def latency_us(self, percent: float) -> float: ...


@dataclass(frozen=True)
class Objective:
    name: str
    words: str  # for a sentence
    unit: str
    value: Callable[[TrialValues], float]
    more_is_better: bool = False
    fair_in_duet: bool = False  # a duet pauses each arm, and a latency would count the pauses
    step: float = 0  # the share to which a trial's figure is rounded

    def floor(self, percent: float) -> float:
        """The ratio at which B is this many percent worse."""
        return 1 - percent / 100 if self.more_is_better else 1 / (1 + percent / 100)

    def gain(self, a: float, b: float) -> float:
        """Over 1 when B is the better."""
        better, worse = (b, a) if self.more_is_better else (a, b)
        return better / worse if worse else math.nan


def _latency(name: str, words: str, percent: float) -> Objective:
    return Objective(name, words, "us", lambda trial: trial.latency_us(percent), step=0.02)


RATE = Objective("rate", "the rate", "requests/s", lambda trial: trial.rate, True, True)
P99 = _latency("p99", "p99 latency", 99)

OBJECTIVES = {
    objective.name: objective
    for objective in (
        RATE,
        _latency("p50", "median latency", 50),
        P99,
        Objective("cpu", "CPU time per request", "us", lambda t: t.work_cpu_us, fair_in_duet=True),
    )
}


def objective_named(name: str) -> Objective:
    """A run from another lab may have one that this lab lacks. It opens, with no figure."""
    return OBJECTIVES.get(name) or Objective(name, name, "", lambda _: math.nan)
