"""What all figures share. On the site, charts.js recolours text and lines to suit the page."""

import html
import textwrap
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from rpslab.charts import columns, palette

_AXIS = {
    "automargin": True,
    "gridcolor": "rgba(139,148,158,0.2)",
    "zerolinecolor": "rgba(139,148,158,0.8)",
    "title": {"standoff": 10, "font": {"size": 12}},
}
TEMPLATE = {
    "layout": {
        "colorway": list(palette.SERIES),
        "font": {"size": 13},
        "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "hoverlabel": {"align": "left", "namelength": 0},
        "hovermode": "closest",
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def label(text: object) -> str:
    """Text for a tick, legend or hover label. Plotly would read tags in it as markup."""
    return html.escape(str(text), quote=False)


def figure(x: str, y: str = "", height: int = 380, **layout: Any) -> go.Figure:
    """An empty figure in the house style, with the axes of these columns."""
    axes = {
        axis: {"title_text": label(columns.title(name)), "ticksuffix": columns.scale(name).suffix}
        for axis, name in (("xaxis", x), ("yaxis", y))
        if name
    }
    return go.Figure(layout={"template": TEMPLATE, "height": height}).update_layout(axes, **layout)


def plotted(table: pd.DataFrame, column: str, like: str = "") -> list[float | None]:
    """A column's values on its axis, or on that of the column `like`."""
    values = columns.scale(like or column).plotted(table[column].astype(float))
    return [None if pd.isna(value) else round(value, 4) for value in values]


def error_bars(table: pd.DataFrame, column: str) -> dict[str, Any] | None:
    if "low" not in table:
        return None
    middle, low, high = (
        pd.Series(plotted(table, name, column), dtype=float) for name in (column, "low", "high")
    )
    above, below = (side.fillna(0).round(4).tolist() for side in (high - middle, middle - low))
    return {"array": above, "arrayminus": below, "thickness": 2, "width": 0}


def doubted(table: pd.DataFrame) -> list[bool]:
    """A row with any text in a column `caveat` is marked, in every chart."""
    return [bool(text) for text in table.reindex(columns=["caveat"]).caveat.astype(str).fillna("")]


def hover(table: pd.DataFrame) -> dict[str, Any]:
    shown = table.drop(columns=columns.UNSHOWN, errors="ignore")
    formats = columns.scales(shown).items()
    labels = [
        "<br>".join(
            label(line)
            for (name, scale), value in zip(formats, row, strict=True)
            if (text := columns.text(value, scale))
            for line in textwrap.wrap(f"{columns.title(name)}: {text}", 40)  # to fit a phone
        )
        for row in shown.itertuples(index=False)
    ]
    return {"hovertext": labels, "hoverinfo": "text"}


def series(table: pd.DataFrame, by: str) -> list[tuple[str, pd.DataFrame]]:
    """The table split by a column, in the order of first appearance."""
    return (
        [(label(name), rows) for name, rows in table.groupby(by, sort=False)]
        if by
        else [("", table)]
    )
