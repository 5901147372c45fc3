"""What a notebook's own cells show. Each call displays at once, as `print` does.

An origin is `found.origin`, or the name of an article: "richards", "fei", "brpc" or "atbus".
"""

from collections.abc import Callable, Iterable, Mapping

import pandas as pd
import plotly.graph_objects as go

from rpslab import views
from rpslab.charts import columns
from rpslab.views.advice import advice_list
from rpslab.views.figures import caption

Stated = views.Origin | str | None


def _origins(given: Iterable[Stated]) -> list[views.Origin]:
    return [views.ARTICLES[each] if isinstance(each, str) else each for each in given if each]


def _either(rows: pd.DataFrame, title: str, make: Callable[[], views.View]) -> None:
    (make() if len(rows) else views.note(f"{title}: not measured.")).display()


def finding(answer: str, more: str = "") -> None:
    """A computed result, with `answer` in bold. The site puts a chapter's first under its title."""
    views.finding(views.strong(answer), f" {more}").display()


def text(*pieces: str | views.Cell) -> None:
    views.paragraph(*pieces).display()


def advice(summary: str) -> None:
    """A search's `summary`, as a list."""
    advice_list(summary).display()


def table(rows: pd.DataFrame, title: str, *origins: Stated) -> None:
    known = _origins(origins)
    _either(rows, title, lambda: caption(title, known) + views.numbers(rows, title, known))


def chart(
    figure: go.Figure, rows: pd.DataFrame, title: str, *origins: Stated, fold: bool = True
) -> None:
    _either(rows, title, lambda: views.chart(figure, rows, title, _origins(origins), fold))


def explorer(
    draw: Callable[[pd.DataFrame], go.Figure],
    rows: pd.DataFrame,
    menus: Mapping[str, object],
    title: str,
    *origins: Stated,
    pick: str = "",
) -> None:
    """A chart with a menu for each column in `menus`, which gives its first choice."""
    _either(rows, title, lambda: views.explorer(draw, rows, menus, title, _origins(origins), pick))


percent, interval, listed = columns.percent, columns.interval, columns.listed
