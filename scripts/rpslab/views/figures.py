"""A plotly figure on a page: its title, where its numbers come from, its table and its CSV."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from plotly.io import to_json

from rpslab.charts import columns
from rpslab.charts.style import TEMPLATE, label
from rpslab.views.cells import Cell
from rpslab.views.display import Part, View, folded, inline, markup
from rpslab.views.origins import Origin
from rpslab.views.tabular import csv_lines, download, numbers

# Around each chart with its caption and table, so that the site can move one up the page.
CHART_BEGINS, CHART_ENDS = "<!-- chart -->", "<!-- end of chart -->"


def caption(title: str, origins: Iterable[Origin]) -> View:
    distinct = {(origin.kind, origin.detail): origin for origin in origins}.values()
    badges = " ".join(
        f'<span class="rl-origin"><b class="{origin.kind}">{origin.kind}</b> '
        f"{inline(Cell(origin.detail, link=origin.link))}</span>"
        for origin in distinct
    )
    return markup(
        f'<div class="rl-caption"><strong>{escape(title)}</strong><div>{badges}</div></div>',
        "; ".join([title, *(f"{origin.kind}: {origin.detail}" for origin in distinct)]),
    )


def plain(figure: go.Figure | Mapping[str, Any]) -> dict[str, Any]:
    """A figure as JSON values, in the house style whoever made it."""
    made: dict[str, Any] = json.loads(to_json(figure, validate=False))
    made.setdefault("layout", {})["template"] = TEMPLATE
    return made


def mount(
    title: str, spec: Mapping[str, Any], shown: dict[str, Any], on_demand: bool = False
) -> View:
    """The element in which charts.js draws `spec`. JupyterLab draws the figure `shown` instead.

    The site moves an `on_demand` spec to a file, which loads when the reader scrolls near it.
    """
    text = json.dumps(spec, separators=(",", ":")).replace("<", "\\u003c")
    height = int(shown["layout"].get("height", 380))
    html = (
        f'<div class="rl-chart" role="figure" aria-label="{escape(title)}" '
        f'style="min-height:{height}px"{" data-on-demand" if on_demand else ""}>'
        f'<script type="application/json">{text}</script></div>'
    )
    return View((Part(html, f"[chart: {title}]", shown),))


def plot(title: str, figure: go.Figure | Mapping[str, Any]) -> View:
    shown = plain(figure)
    return mount(title, {"figures": {"": shown}}, shown)


def chart(
    figure: go.Figure, table: pd.DataFrame, title: str, origins: Sequence[Origin], fold: bool = True
) -> View:
    """Any figure, with the table of the numbers in it (folded, unless the table is the point)."""
    if not figure.data:
        return caption(title, origins) + numbers(table, title, origins)
    return _framed(plot(title, figure), table, title, origins, fold)


def _framed(
    drawn: View, table: pd.DataFrame, title: str, origins: Sequence[Origin], fold: bool = True
) -> View:
    above, rows = caption(title, origins), numbers(table)
    below = folded("Table", rows) if fold else rows
    below += download("".join(csv_lines(table, origins)), title)
    return (
        markup(CHART_BEGINS + above.html, str(above))
        + drawn
        + markup(f'<div class="rl-below">{below.html}</div>{CHART_ENDS}', str(below))
    )


def explorer(
    draw: Callable[[pd.DataFrame], go.Figure],
    table: pd.DataFrame,
    menus: Mapping[str, object],
    title: str,
    origins: Sequence[Origin],
    pick: str = "",
) -> View:
    """A menu for each column in `menus`, which gives its first choice (None for the first value).

    The figure is `draw` of the chosen rows; the table, its CSV and the caption follow. `pick` names
    the column of a chart's rows, to let the reader choose those too. JupyterLab has no menus.
    """
    chosen = table[list(menus)].astype(str)
    keys = ["\n".join(row) for row in chosen.itertuples(index=False)]
    figures = {key: plain(draw(rows)) for key, rows in table.groupby(pd.Series(keys, table.index))}
    controls = [
        {"label": columns.title(name), "options": options, "start": str(start or options[0])}
        for name, start in menus.items()
        for options in [list(chosen[name].unique())]
    ]
    spec = {"figures": figures, "menus": controls, "keys": keys, "csv": csv_lines(table, origins)}
    if pick:
        spec |= {"pick": columns.title(pick), "names": [*map(label, table[pick])]}
    first = figures.get("\n".join(str(menu["start"]) for menu in controls), figures[keys[0]])
    return _framed(mount(title, spec, first), table, title, origins)
