"""Tables on a page, each with its CSV."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from urllib.parse import quote

import pandas as pd

from rpslab.analysis.csv_text import csv_text
from rpslab.charts import columns
from rpslab.views.cells import Cell, Value, as_cell, verdict
from rpslab.views.display import View, inline, markup
from rpslab.views.origins import Origin


def table(titles: Sequence[str], rows: Iterable[Sequence[Value]], csv_name: str = "") -> View:
    """A table, with numbers to the right. With `csv_name` it can be downloaded too."""
    body = [[as_cell(value) for value in row] for row in rows]
    fields = ([cell.text if cell.value is None else cell.value for cell in row] for row in body)
    return _grid(titles, body, csv_name, csv_text([titles, *fields]))


def numbers(frame: pd.DataFrame, csv_name: str = "", origins: Iterable[Origin] = ()) -> View:
    """A DataFrame as a table. A column `link` becomes the link of the first column."""
    links = frame.reindex(columns=["link"]).link.astype(object).fillna("")
    shown = frame.drop(columns=columns.UNSHOWN, errors="ignore")
    scales = columns.scales(shown)

    def cell(column: str, value: object, link: str) -> Cell:
        text = columns.text(value, scales[column])
        if column in ("verdict", "status"):
            return verdict(text)
        numeric = text and pd.api.types.is_number(value) and not pd.api.types.is_bool(value)
        style = "mono" if column == "function" else ""
        return Cell(text, 0 if numeric else None, link if column == shown.columns[0] else "", style)

    body = [
        [cell(column, value, link) for column, value in zip(scales, row, strict=True)]
        for row, link in zip(shown.itertuples(index=False), links, strict=True)
    ]
    lines = "".join(csv_lines(frame, origins)) if csv_name else ""
    return _grid([*map(columns.title, scales)], body, csv_name, lines)


def csv_lines(frame: pd.DataFrame, origins: Iterable[Origin]) -> list[str]:
    """The header, then a line for each row, with its numbers in the units of the page.

    A row draws on all of `origins`, unless a column `cited` gives each its own.
    """
    plain = {}
    for column, scale in columns.scales(
        frame.drop(columns=columns.UNSHOWN, errors="ignore")
    ).items():
        values = frame[column]
        if pd.api.types.is_float_dtype(values):
            values = scale.plotted(values).round(4)
        header = columns.title(column) + (f", {scale.suffix}" if scale.suffix else "")
        plain[header] = [None if pd.isna(value) else value for value in values]
    if "cited" in frame:
        plain["Origin"] = [*map(str, frame.cited)]
    elif said := "; ".join(map(str, dict.fromkeys(origins))):
        plain["Origin"] = [said] * len(frame)
    return [csv_text([line]) for line in [list(plain), *zip(*plain.values(), strict=True)]]


def _grid(titles: Sequence[str], body: list[list[Cell]], csv_name: str, csv: str) -> View:
    # A column with nothing in it is left off the page, and stays in the CSV.
    shown = [i for i in range(len(titles)) if not body or any(row[i].text for row in body)]
    styles = {i: _column_style([row[i] for row in body]) for i in shown}
    head = "".join(f"<th{styles[i]}>{escape(titles[i])}</th>" for i in shown)
    lines = ("".join(f"<td{styles[i]}>{inline(row[i])}</td>" for i in shown) for row in body)
    html = (
        '<div class="rl-table" tabindex="0"><table class="rl"><thead><tr>'
        f"{head}</tr></thead><tbody>{''.join(f'<tr>{line}</tr>' for line in lines)}</tbody>"
        "</table></div>"
    )
    html += download(csv, csv_name).html if csv_name else ""
    texts = [titles, *([cell.text for cell in row] for row in body)]
    return markup(html, "\n".join(" | ".join(line) for line in texts))


def download(csv: str, name: str, what: str = "") -> View:
    file = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60]
    text = f"{what}, as one CSV" if what else "Download CSV"
    return markup(
        f'<p class="rl-download"><a download="{file}.csv" '
        f'href="data:text/csv;charset=utf-8,{quote(csv)}">{escape(text)}</a></p>'
    )


def _column_style(cells: Sequence[Cell]) -> str:
    if any(cell.value is not None for cell in cells):
        return ' class="rl-number"'
    return ' class="rl-prose"' if any(len(cell.text) > 36 for cell in cells) else ""
