"""Means over set-ups, with their intervals, for a notebook's own groups."""

import numpy as np
import pandas as pd

from rpslab.analysis.statistics import Mean


def mean_by(trials: pd.DataFrame, by: list[str], value: str, log: bool = True) -> pd.DataFrame:
    """For each group, the geometric mean of `value`, with the `low` and `high` of its 95%
    t-interval. A value that may be zero takes `log=False`, and is cut off there."""
    values = trials[value].astype(float)
    scaled = trials.assign(**{value: np.log(values) if log else values})
    groups = scaled.groupby(by, sort=False)[value]
    mean = groups.mean()
    margin = groups.agg(
        lambda each: Mean(0, np.var(each, ddof=1) / each.count(), each.count() - 1).margin()
    )
    ends = pd.DataFrame({value: mean, "low": mean - margin, "high": mean + margin})
    return (ends.apply(np.exp) if log else ends.clip(lower=0)).reset_index()
