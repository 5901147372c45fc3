"""The statistics that every verdict rests on: one interval, one limit, one correction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, variance
from typing import Literal, Self

from rpslab.model.objective import Objective

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    ratio: float
    low: float | None = None
    high: float | None = None
    p: float | None = None  # two-sided, against a ratio of 1

    def __str__(self) -> str:
        # From four places, as the tables have them, so that the two never differ by a digit.
        figures = (self.ratio, self.low, self.high)
        ratio, *ends = (f"{round(each, 4) - 1:+.1%}" for each in figures if each is not None)
        return f"{ratio} (95% interval {' to '.join(ends)})" if ends else ratio

    def as_change_of(self, objective: Objective) -> "Estimate":
        """A gain, as a change in the figure itself: a time that is twice as good has halved."""
        if objective.more_is_better:
            return self
        return Estimate(
            1 / self.ratio, self.high and 1 / self.high, self.low and 1 / self.low, self.p
        )

    @property
    def rounded(self) -> dict[str, float | None]:
        """As a stored document has it."""
        ends = {"ratio": self.ratio, "low": self.low, "high": self.high}
        return {name: value and round(value, 4) for name, value in ends.items()}

    def against(self, floor: float) -> Literal["above", "below", "undecided"]:
        """The one test of a limit: which side of it the whole interval is on."""
        if self.low is not None and self.low > floor:
            return "above"
        if self.high is not None and self.high < floor:
            return "below"
        return "undecided"


@dataclass(frozen=True)
class Mean:
    """A mean, as far as it is known. Every interval in the lab is this t-interval."""

    value: float
    variance: float  # of the mean itself
    freedom: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        spread = variance(values) / len(values) if values[1:] else math.nan
        return cls(fmean(values), spread, len(values) - 1)

    def margin(self, probability: float = 1 - ALPHA / 2) -> float:
        from scipy.special import stdtrit  # slow to import, and measuring does not need it

        return float(stdtrit(self.freedom, probability)) * math.sqrt(self.variance)

    @property
    def p(self) -> float:
        """Two-sided, against zero."""
        from scipy.special import stdtr

        if not self.variance:
            return float(self.value == 0)
        return 2 * float(stdtr(self.freedom, -abs(self.value) / math.sqrt(self.variance)))

    def __sub__(self, other: "Mean") -> "Mean":
        """With Welch's degrees of freedom."""
        both = self.variance + other.variance
        parts = sum(each.variance**2 / each.freedom for each in (self, other))
        return Mean(self.value - other.value, both, both**2 / parts if parts else math.inf)

    def no_finer_than(self, step: float) -> Self:
        """For logarithms of figures that were rounded to this share. Repeats that all round
        alike show no scatter, yet the truth can be a step away."""
        if not (step and self.freedom):
            return self
        least = math.log1p(step) / replace(self, variance=1).margin()
        return replace(self, variance=max(self.variance, least**2))

    @property
    def as_ratio(self) -> Estimate:
        """For a mean of logarithms."""
        if not self.freedom:
            return Estimate(math.exp(self.value))
        ratio, low, high = (math.exp(self.value + side * self.margin()) for side in (0, -1, 1))
        return Estimate(ratio, low, high, self.p)


def estimate(ratios: Sequence[float], step: float = 0) -> Estimate:
    """The geometric mean of positive values, with a 95% t-interval on their logarithms."""
    return Mean.of([math.log(ratio) for ratio in ratios]).no_finer_than(step).as_ratio


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which tests stay significant once their number is allowed for (Holm, 1979)."""
    stands = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] > ALPHA / (len(p_values) - rank):
            break
        stands[index] = True
    return stands
