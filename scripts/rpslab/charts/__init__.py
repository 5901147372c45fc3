"""Each chart takes a table and the names of its columns, and returns a plotly Figure.

A column's name gives its axis a title and a scale (see columns.py), and a mark's hover label is
its whole row. `low` and `high` are the interval of the value that is drawn.
"""

from rpslab.charts.curves import curve, heat_map, latency_cdf, percentiles, scatter
from rpslab.charts.icicles import flame
from rpslab.charts.rows import bars, forest, speedups, waterfall

__all__ = [
    "bars",
    "curve",
    "flame",
    "forest",
    "heat_map",
    "latency_cdf",
    "percentiles",
    "scatter",
    "speedups",
    "waterfall",
]
