"""Charts with two axes. A mark with a `caveat` is hollow, or has an asterisk."""

import math
from itertools import cycle

import pandas as pd
import plotly.graph_objects as go

from rpslab.charts import palette
from rpslab.charts.style import doubted, error_bars, figure, hover, label, plotted, series

_SYMBOLS = ("circle", "diamond", "square", "triangle-up")
_DASHES = ("solid", "dash", "dot", "dashdot")


def curve(table: pd.DataFrame, x: str, y: str, by: str = "", log: bool = True) -> go.Figure:
    """A line for each value of `by`, and a tick at each `x`. A missing `y` leaves a gap."""
    made = figure(x, y, showlegend=bool(by))
    styles = zip(cycle(palette.SERIES), cycle(_SYMBOLS))
    for (name, rows), (hue, symbol) in zip(series(table, by), styles, strict=False):
        symbols = [f"{symbol}-open" if doubt else symbol for doubt in doubted(rows)]
        made.add_scatter(
            name=name,
            x=plotted(rows, x),
            y=plotted(rows, y),
            mode="lines+markers",
            line_color=palette.colour(name, hue),
            marker={"size": 9, "symbol": symbols},
            error_y=error_bars(rows, y),
            **hover(rows),
        )
    ticks = sorted(set(table[x].astype(float)))
    made.update_xaxes(tickvals=ticks, ticktext=[f"{tick:,.0f}" for tick in ticks], zeroline=False)
    return made.update_xaxes(type="log" if log else "linear").update_yaxes(rangemode="tozero")


def scatter(table: pd.DataFrame, x: str, y: str, names: str) -> go.Figure:
    """Numbered points with a key, since names beside them would overlap."""
    made = figure(x, y, height=460, legend={"y": -0.18, "yanchor": "top", "font_size": 11})
    for number, (name, rows) in enumerate(series(table.sort_values(x), names), 1):
        made.add_scatter(
            name=f"{number} {name}",
            x=plotted(rows, x),
            y=plotted(rows, y),
            text=str(number),
            mode="markers+text",
            marker={"color": palette.SKY, "size": 15, "opacity": 0.85},
            textfont={"size": 10, "color": "#1b1f24"},
            **hover(rows),
        )
    return made


def latency_cdf(table: pd.DataFrame, by: str = "series") -> go.Figure:
    """From `latency_us` and `percentile`, with the same height for each further nine."""
    made = figure("latency_ms", "Share of requests", height=420, showlegend=True)
    styles = zip(cycle(palette.SERIES), cycle(_DASHES))
    finite = table[table.percentile < 100 - 1e-9]
    for (name, rows), (hue, dash) in zip(series(finite, by), styles, strict=False):
        made.add_scatter(
            name=name,
            x=[max(latency, 1) / 1000 for latency in rows.latency_us],
            y=[round(_nines(each), 3) for each in rows.percentile],
            customdata=[*rows.percentile.round(3)],
            mode="lines",
            line={"color": hue, "dash": dash, "width": 2.5},
            hovertemplate="%{customdata}% within %{x:.2f} ms",
        )
    ticks = (0, 50, 90, 99, 99.9, 99.99, 99.999)
    made.update_xaxes(type="log", tickvals=[m * 10**e for e in range(-2, 4) for m in (1, 2, 5)])
    made.update_yaxes(tickvals=[*map(_nines, ticks)], ticktext=[f"{tick}%" for tick in ticks])
    return made.update_yaxes(rangemode="tozero")


def percentiles(table: pd.DataFrame, *by: str) -> pd.DataFrame:
    """The few figures of `latency_cdf`'s table that a reader looks up: a row for each curve."""
    found = {
        f"p{wanted:g}_ms": table[table.percentile >= wanted].groupby([*by]).latency_us.min() / 1000
        for wanted in (50, 90, 99, 99.9, 99.99)
    }
    return pd.DataFrame(found).reset_index()


def _nines(percentile: float) -> float:
    return -math.log10(1 - percentile / 100)


def heat_map(table: pd.DataFrame, x: str, y: str, z: str = "ratio") -> go.Figure:
    """A cell for each row: blue below zero and orange above."""
    values = plotted(table, z)
    made = figure(x, height=190 + 27 * table[y].nunique(), margin={"l": 0, "r": 0})
    made.add_heatmap(
        x=[*map(label, table[x])],
        y=[*map(label, table[y])],
        z=[value or 0 for value in values],  # an empty cell needs a ground for its text too
        text=[
            ("–" if value is None else f"{value:z.0f}") + ("*" if doubt else "")
            for value, doubt in zip(values, doubted(table), strict=True)
        ],
        texttemplate="%{text}",
        textfont={"size": 10, "color": "#1b1f24"},
        colorscale=[[0, palette.INTEL], [0.5, "#eceff2"], [1, palette.GRAVITON]],
        zmid=0,
        showscale=False,
        xgap=2,
        ygap=2,
        **hover(table),
    )
    made.update_xaxes(showgrid=False, zeroline=False, type="category", tickangle=-50, title=None)
    return made.update_yaxes(autorange="reversed", showgrid=False, ticklabelstandoff=6)
