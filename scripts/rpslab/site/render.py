"""Executed code cells as HTML, by way of mkdocs-jupyter's converter.

Its plugin would put 600 KB of Jupyter's CSS and a script from a CDN in every page, and would not
treat Markdown cells as MkDocs does. So we keep the cells that it renders and drop the rest.
"""

import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path

import nbformat
from bs4 import BeautifulSoup, Tag
from nbformat import v4
from pydantic import BaseModel

from rpslab.chapters.execute import Bundle, ExecutedCell
from rpslab.views.display import PLOTLY_MIME
from rpslab.views.figures import plot

_KEPT_ASIDE = re.compile(r"<!-- output (\d+) -->")


class RenderedCell(BaseModel):
    code: str
    output: str


def _html(bundle: Bundle) -> str | None:
    """A bare `figure.show()` has no HTML that works offline, so give it ours."""
    html: str | None = bundle.get("text/html")
    if PLOTLY_MIME in bundle and (html is None or "Plotly.newPlot" in html):
        return plot("Chart", bundle[PLOTLY_MIME]).html
    return html


def _outline(cell: ExecutedCell) -> str:
    """The cell without the outputs that are HTML already, which the converter is slow to pass."""
    source, outputs = cell
    light = [
        {"text/html": f"<!-- output {n} -->"} if {"text/html", PLOTLY_MIME} & {*bundle} else bundle
        for n, bundle in enumerate(outputs)
    ]
    return json.dumps([source, light])


def _inner(cell: Tag, style: str, tag: str = "") -> str:
    found = cell.find_all(class_=style)
    return "\n".join(((tag and each.find(tag)) or each).decode_contents().strip() for each in found)


def render(notebooks: Sequence[list[ExecutedCell]], scratch: Path) -> list[list[RenderedCell]]:
    """All in one call, and each distinct cell once, since the converter is slow to start."""
    from mkdocs_jupyter.convert import nb2html  # slow to import, and a cached build needs none

    outlines = list(dict.fromkeys(_outline(cell) for cells in notebooks for cell in cells))
    cells = [
        v4.new_code_cell(source, outputs=[v4.new_output("display_data", o) for o in outputs])  # type: ignore[no-untyped-call]
        for source, outputs in map(json.loads, outlines)
    ]
    nbformat.write(v4.new_notebook(cells=cells), scratch / "all.ipynb")  # type: ignore[no-untyped-call]
    logging.getLogger("mkdocs.mkdocs-jupyter").setLevel(logging.WARNING)  # it names each temp file
    html = nb2html(str(scratch / "all.ipynb"))
    body = BeautifulSoup(html[html.index('<div class="jupyter-wrapper">') :], "html.parser")
    converted = {
        outline: (_inner(tag, "highlight-ipynb", "pre"), _inner(tag, "jp-OutputArea-output"))
        for outline, tag in zip(outlines, body.select(".jp-Notebook > .jp-CodeCell"), strict=True)
    }

    def whole(cell: ExecutedCell) -> RenderedCell:
        code, output = converted[_outline(cell)]
        output = _KEPT_ASIDE.sub(lambda aside: _html(cell[1][int(aside[1])]) or "", output)
        return RenderedCell(code=code, output=output)

    return [list(map(whole, each)) for each in notebooks]
