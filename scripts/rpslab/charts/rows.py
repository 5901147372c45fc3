"""Charts with a named row for each thing. On a phone, charts.js moves the names above the rows."""

import math
from collections.abc import Sequence
from html import escape
from itertools import cycle

import pandas as pd
import plotly.graph_objects as go

from rpslab.charts import columns, palette
from rpslab.charts.style import doubted, error_bars, figure, hover, label, plotted, series

JUDGED = ("faster", "slower", "no-detectable-effect")
_NOT_OURS = ("published", "predicted")
_HOLLOW = ("diamond-open", "triangle-up-open", "triangle-down-open")
_SOLID = ("circle", "square", "diamond", "triangle-up", "star", "cross")
_BAR = {"orientation": "h", "textposition": "outside", "textfont_size": 11, "cliponaxis": False}
_BAR |= {"constraintext": "none", "marker_line_width": 0}


def _rows(names: Sequence[str], x: str, row_height: int) -> go.Figure:
    rows = list(dict.fromkeys(names))
    axis = {"type": "category", "categoryorder": "array", "categoryarray": rows, "dtick": 1}
    axis |= {"range": [len(rows) - 0.5, -0.5], "ticklabelstandoff": 8}
    return figure(x, "", 110 + row_height * len(rows), meta={"rowHeight": row_height}, yaxis=axis)


def _texts(table: pd.DataFrame, x: str) -> list[str]:
    figures = [columns.text(value, columns.scale(x)) or "no figure" for value in table[x]]
    return [f"{t}*" if doubt else t for t, doubt in zip(figures, doubted(table), strict=True)]


def bars(table: pd.DataFrame, x: str, y: str, by: str = "") -> go.Figure:
    """A bar of length `x` in each row `y`, side by side for each value of `by`."""
    groups = series(table, by)
    beside = bool(table[y].duplicated().any())
    made = _rows([*map(label, table[y])], x, 12 + 14 * (len(groups) if beside else 1))
    for (name, rows), hue in zip(groups, cycle(palette.SERIES), strict=False):
        lengths, names = [each or 0 for each in plotted(rows, x)], [*map(label, rows[y])]
        style = _BAR | {"name": name, "marker_color": palette.colour(name, hue)}
        made.add_bar(x=lengths, y=names, text=_texts(rows, x), **style, **hover(rows))
    made.update_layout(barmode="group" if beside else "overlay", bargap=0.3, showlegend=bool(by))
    ends = [0, *(each or 0 for each in plotted(table, x))]
    if min(ends) < 0:  # leave room for the figure at the left of such a bar
        made.update_xaxes(range=[min(ends) - 0.2 * (max(ends) - min(ends)), max(ends)])
    return made.update_layout(margin_r=56, yaxis_showgrid=False)


def forest(table: pd.DataFrame, y: str = "comparison", x: str = "ratio", by: str = "") -> go.Figure:
    """A mark for each row, with its interval, in the colour of its `verdict` or the shape of `by`.

    Optional columns: `source` (the legend's name for a published or predicted mark) and `link`.
    """
    table = table.reset_index(drop=True)
    extra = table.reindex(columns=["link", "source"]).astype(object)
    ticks = pd.Series([label(name).replace("\n", "<br>") for name in table[y]], dtype=object)
    for name, link in dict(zip(ticks, extra.link.fillna(""), strict=True)).items():
        if link and not link.startswith("../data/"):
            ticks[ticks == name] = f'<a href="{escape(link)}" target="_self">{name}</a>'
    ours, judged = ~table.verdict.isin(_NOT_OURS), table.verdict.isin(JUDGED)
    kind = table[by] if by else table.verdict.where(judged, "no verdict")
    kind = kind.where(ours, extra.source.fillna(table.verdict))

    made = _rows([*ticks], x, 22 + 8 * (min(max(kind[ours].nunique(), 1), 3) if by else 1))
    hollow, shapes = cycle(_HOLLOW), cycle(_SOLID)
    drawn = table[table[x].notna() & (table.verdict != "invalid")]
    for name, rows in drawn.groupby(kind, sort=False):
        measured, hue = ours[rows.index[0]], palette.colour(str(name))
        solid = "x" if name == "no verdict" else "square" if hue == palette.GREY else "circle"
        if by and measured:
            hue, solid = palette.GREEN, next(shapes)
        made.add_scatter(
            name=label(f"Measured: {name}" if measured and not by else name),
            orientation="h",
            offsetgroup=(str(name) if measured else "others") if by else None,
            x=plotted(rows, x),
            y=[*ticks[rows.index]],
            mode="markers",
            marker={"color": hue, "symbol": solid if measured else next(hollow), "size": 10},
            marker_line_width=0 if measured else 1.5,
            error_x=error_bars(rows, x),
            legendrank=1 if measured else 2,
            zorder=int(measured),
            **hover(rows),
        )
    words = table.verdict.str.replace("-", " ")
    values = pd.Series(_texts(table, x)).where(judged | ~ours, words)[~ticks.duplicated()]
    if by:  # the range of what was measured
        ends = table[judged].groupby(ticks)[x].agg(["min", "max"]).map(columns.scale(x).text)
        ranges = {name: " to ".join(dict.fromkeys(both)) for name, *both in ends.itertuples()}
        values = pd.Series([ranges.get(name, "not measured") for name in ticks.unique()])
        made.update_layout(scattermode="group", scattergap=0.3)
    at_right = {"name": "value", "xref": "paper", "x": 1, "xanchor": "left", "showarrow": False}
    return made.update_layout(
        xaxis={"rangemode": "tozero", "zerolinewidth": 1.5},
        annotations=[{**at_right, "y": n, "text": label(text)} for n, text in enumerate(values)],
        margin_r=16 + 7 * max(map(len, values), default=0),
        showlegend=bool(ticks.duplicated().any()),
    )


def speedups(table: pd.DataFrame) -> go.Figure:
    """How many `times` as fast `what` is under each `traffic`. Half is as far from 1 as twice."""
    names = [f"{row.what}\n{row.traffic}".strip() for row in table.itertuples()]
    made = forest(table.assign(row=names), "row", "times")
    for trace in made.data:
        trace.hovertext = [text.partition("<br>Row: ")[0] for text in trace.hovertext]
    ends = table[["times", "low", "high"]].astype(float).stack().dropna()
    low, high = math.log10(min([0.8, *ends])), math.log10(max([1.25, *ends]))
    ticks = (
        [0.01, 0.1, 1, 10, 100]
        if high - low > 2
        else [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50]
    )
    made.update_xaxes(
        type="log",
        range=[low - 0.05 * (high - low), high + 0.05 * (high - low)],
        tickvals=ticks if high - low > 0.7 else [0.25, 0.5, 0.8, 1, 1.25, 2, 4],
        title_text="Speed with the change: over 1× is better",
    )
    line = {"type": "line", "x0": 1, "x1": 1, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    made.add_shape(line, line_color=palette.GREY, line_width=1.5)
    return made.update_layout(height=110 + 42 * len(names), meta={"rowHeight": 42})


def waterfall(table: pd.DataFrame, y: str, by: str = "verdict") -> go.Figure:
    """Each row's `ratio` on top of those before it. A row with none keeps the level."""
    ends = table.ratio.astype(float).fillna(1).cumprod()
    starts = ends.shift(fill_value=1)
    made = _rows([*map(label, table[y])], "times", 28)
    made.add_bar(
        base=[*map(min, starts, ends)],
        x=[*(ends - starts).abs()],
        y=[*map(label, table[y])],
        text=_texts(table, "ratio"),
        marker_color=[palette.colour(name) for name in table[by]],
        **_BAR,
        **hover(table),
    )
    low, high = min([1, *ends]), max([1.1, *ends])
    span = [low - 0.02 * (high - low), high + 0.2 * (high - low)]
    made.update_xaxes(range=span, title_text="The steps multiplied, from the starting rate")
    return made.update_layout(showlegend=False, bargap=0.35)
