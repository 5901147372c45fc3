"""A result to send to someone: one HTML file with no script and nothing to fetch, or Markdown."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import click

from rpslab.errors import LabError

MOST_TICKS = 6
FURTHEST = 100  # times better or worse. An interval that goes further is cut at the axis's end
_OPENING = '<!doctype html>\n<html lang="en"><meta name="generator" content="rpslab">'
_HEAD = """<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1c2127; --soft: #57606a; --rule: #d8dde3;
  --faster: #0b63b6; --slower: #b8480a }
@media (prefers-color-scheme: dark) { :root { --page: #15181d; --ink: #e6e9ed; --soft: #a3acb7;
  --rule: #363d46; --faster: #6cb4f7; --slower: #f5a060 } }
body { background: var(--page); color: var(--ink); font: 16px/1.5 system-ui, sans-serif;
  max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; line-height: 1.25 } h2 { font-size: 1.15rem; margin-top: 2rem }
h1 + p { font-size: 1.15rem } figure { margin: 2rem 0 } figure b { display: block; margin-top: 1em }
figcaption, dt, th, figure div { color: var(--soft); font-size: .9rem }
svg { display: block; width: 100%; height: 22px; overflow: visible; color: var(--soft) }
.faster { color: var(--faster) } .slower { color: var(--slower) }
line { stroke: var(--rule) } .same { stroke: var(--soft) } circle, text { fill: currentColor }
.interval { stroke: currentColor; stroke-width: 3 } text { font-size: 13px; text-anchor: middle }
table { border-collapse: collapse; width: 100%; font-size: .95rem } dd { margin: 0 0 .6rem }
th, td { text-align: left; vertical-align: top; padding: .4rem 1rem .4rem 0; min-width: 6em }
tr { border-bottom: 1px solid var(--rule) } th:first-child { width: 36% }
@media (max-width: 40rem) { thead { display: none } tr, td { display: block; padding: .2rem 0 }
  td::before { content: attr(data-column) ": "; color: var(--soft) } }
</style>"""


@dataclass(frozen=True)
class Mark:
    """One effect on the chart. A ratio over 1 is a gain."""

    subject: str  # marks that follow each other share it as their heading
    words: str
    verdict: str
    ratio: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Report:
    """All of it is plain text."""

    title: str
    answer: Sequence[str]  # paragraphs, the main one first
    marks: Sequence[Mark] = ()
    table_title: str = ""
    table: Sequence[Sequence[str]] = ()  # the first row names the columns
    facts: Sequence[tuple[str, str]] = ()

    def html(self) -> str:
        parts = [_tag("h1", self.title), *(_tag("p", text) for text in self.answer if text)]
        if self.marks:
            parts.append(_chart(self.marks))
        if self.table[1:]:
            parts += [_tag("h2", self.table_title), _table(*self.table)]
        facts = "".join(_tag("dt", name) + _tag("dd", text) for name, text in self.facts)
        return "\n".join([*parts, "<h2>How it was measured</h2>", f"<dl>{facts}</dl>"])

    def markdown(self) -> str:
        parts = [f"### {inert(self.title)}", *map(inert, filter(None, self.answer))]
        if self.table[1:]:
            head, *rows = (f"| {' | '.join(map(inert, row))} |" for row in self.table)
            parts.append("\n".join([head, "|---" * len(self.table[0]) + "|", *rows]))
        parts.append("\n".join(f"- {inert(name)}: {inert(text)}" for name, text in self.facts))
        return "\n\n".join(parts) + "\n\n"


def inert(text: object) -> str:
    """Users' text, as text in Markdown."""
    return re.sub(r"([\\`*_\[\]<>|&#@~])", r"\\\1", " ".join(str(text).split()))


def _tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(text)}</{name}>"


def _table(columns: Sequence[str], *rows: Sequence[str]) -> str:
    labels = [f' data-column="{escape(name)}"' for name in columns]
    cells = ("".join(map(_tag, ["td"] * len(row), row, labels)) for row in rows)
    head = "".join(_tag("th", name) for name in columns)
    return f"<table><thead><tr>{head}<tbody>{''.join(f'<tr>{row}' for row in cells)}</table>"


def _on_axis(ratio: float) -> float:
    return min(max(ratio, 1 / FURTHEST), FURTHEST)


def _ticks(least: float, most: float) -> list[float]:
    """The finest round ratios that have room on a phone."""
    scales = [[1 + step * n for n in range(-9, 10)] for step in (0.01, 0.02, 0.05, 0.1, 0.25)]
    scales = [each for each in scales if most <= min(each[-1], 2) and least >= max(each[0], 0.5)]
    scales += [[base**n for n in range(-7, 8)] for base in (2.0, 10.0)]
    within = ([tick for tick in scale if least <= tick <= most] for scale in scales)
    return next(ticks for ticks in within if len(ticks) <= MOST_TICKS)


def _chart(marks: Sequence[Mark]) -> str:
    """Each row is a picture of its own, placed in percent, so that text never shrinks with it."""
    figures = [_on_axis(x) for m in marks for x in (m.ratio, m.low, m.high) if x is not None]
    least, most = min([0.98, *figures]), max([1.02, *figures])
    ticks = _ticks(least, most)

    def x(ratio: float) -> str:
        return f"{5 + 90 * math.log(_on_axis(ratio) / least) / math.log(most / least):.2f}%"

    grid = "".join(f'<line x1="{x(tick)}" x2="{x(tick)}" y2="22"/>' for tick in ticks)
    grid += f'<line class="same" x1="{x(1)}" x2="{x(1)}" y2="22"/>'
    labels = "".join(f'<text x="{x(tick)}" y="16">{tick:.3g}&times;</text>' for tick in ticks)
    parts, subject = [], None
    for mark in marks:
        if mark.subject != subject:
            parts.append(_tag("b", subject := mark.subject))
        parts.append(_tag("div", mark.words))
        if mark.ratio is not None:
            shapes = f'<circle cx="{x(mark.ratio)}" cy="11" r="5"/>'
            if mark.low is not None and mark.high is not None:
                ends = f'x1="{x(mark.low)}" x2="{x(mark.high)}"'
                shapes += f'<line class="interval" {ends} y1="11" y2="11"/>'
            parts.append(
                f'<svg class="{escape(mark.verdict)}" aria-hidden="true">{grid}{shapes}</svg>'
            )
    caption = (
        "<figcaption>Right of 1&times; is better, and left is worse, on a log scale. "
        "A bar is the 95% interval.</figcaption>"
    )
    axis = f'<svg aria-hidden="true">{labels}</svg>'
    return f"<figure>{caption}{axis}{''.join(parts)}{axis}</figure>"


def _cannot_write(path: Path, why: object) -> LabError:
    return LabError(f"Cannot write the report to {path}: {why}. Give --report another file.")


def _checked(name: str) -> Path:
    """Before measuring, so that a result is never left with nowhere to go. It creates nothing."""
    path = Path(name).expanduser()
    try:
        nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
        if nearest.is_dir() == (nearest == path):
            raise _cannot_write(path, "it is a folder, or lies under a file")
        if not os.access(nearest, os.W_OK):
            raise _cannot_write(path, "permission denied")
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(_OPENING)) not in (b"", _OPENING.encode()):
                    raise _cannot_write(path, "it holds something other than an earlier report")
    except OSError as error:
        raise _cannot_write(path, error.strerror) from None
    return path


def write_report(path: Path, reports: Sequence[Report]) -> None:
    parts = [_OPENING, _HEAD, _tag("title", reports[0].title), *(each.html() for each in reports)]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes("\n".join([*parts, "</html>\n"]).encode(errors="replace"))
    except OSError as error:
        raise _cannot_write(path, error.strerror) from None
    click.echo(f"The report is at {path}", err=True)


report_option = click.option(
    "--report",
    "report_file",
    metavar="FILE",
    callback=lambda _context, _option, name: None if name is None else _checked(name),
    help="Write the result as one HTML file.",
)
summary_option = click.option(
    "--summary", type=click.File("a", "utf-8", lazy=False), help="Append Markdown to it."
)
