"""The two pieces of statistics that every verdict rests on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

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


def estimate(ratios: Sequence[float]) -> Estimate:
    """The geometric mean of positive values, with a 95% t-interval on their logarithms."""
    logs = [math.log(ratio) for ratio in ratios]
    mean = fmean(logs)
    if len(logs) < 2:
        return Estimate(math.exp(mean))
    return t_estimate(mean, stdev(logs) / math.sqrt(len(logs)), len(logs) - 1)


def t_estimate(mean: float, error: float, freedom: float) -> Estimate:
    """A ratio, from the mean of its logarithm and that mean's standard error."""
    from scipy.special import stdtr, stdtrit  # slow to import, and measuring does not need it

    margin = float(stdtrit(freedom, 1 - ALPHA / 2)) * error
    p = 2 * float(stdtr(freedom, -abs(mean) / error)) if error else float(mean == 0)
    return Estimate(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin), p)


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which tests stay significant once their number is allowed for (Holm, 1979)."""
    stands = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] > ALPHA / (len(p_values) - rank):
            break
        stands[index] = True
    return stands
