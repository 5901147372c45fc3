"""Progress and tables on the terminal. Users' text is printed as text, never as markup."""

import re
import shutil
import sys
import textwrap
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

import click
from rich import box
from rich.console import Console
from rich.table import Table

from rpslab.analysis.columns import ComparisonRow, Row, columns_of
from rpslab.analysis.csv_text import csv_text
from rpslab.analysis.units import with_unit
from rpslab.model.objective import objective_named

_WIDTH, _NAME_WIDTH = 80, 29


def _plain(value: object) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", str(value))


def print_line(text: str, err: bool = False) -> None:
    click.echo(_plain(text), err=err)


def print_paragraph(text: str, indent: int = 0) -> None:
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else 10_000
    for line in textwrap.wrap(_plain(text), width - indent, break_on_hyphens=False):
        click.echo(" " * indent + line)


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], wrapping: int = 1
) -> None:
    """Only the last `wrapping` columns wrap."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in columns:
        table.add_column(column, no_wrap=column not in columns[-wrapping:], overflow="fold")
    for row in rows:
        table.add_row(*map(_plain, row))
    width = max(shutil.get_terminal_size((150, 24)).columns, 80) if sys.stdout.isatty() else 150
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def change(ratio: object) -> str:
    return f"{ratio - 1:+.1%}" if isinstance(ratio, float) else ""


def both_values(row: Row) -> str:
    """As in "median latency: 412 ms in A, 96.0 ms in B"."""
    a, b = (with_unit(row[f"{arm}_value"], row["unit"]) for arm in "ab")
    return f"{objective_named(row['objective']).words}: {a} in A, {b} in B"


def _print_wrapped(text: str, indent: str = "") -> None:
    wrapper = textwrap.TextWrapper(_WIDTH, indent, indent + "  ", break_on_hyphens=False)
    wrapper.break_long_words = False
    click.echo(wrapper.fill(_plain(text)))


def _print_columns(name: str, figure: str = "", interval: str = "", verdict: str = "") -> None:
    if len(name) > _NAME_WIDTH:
        print_line(name)
        name = ""
    print_line(f"{name:<{_NAME_WIDTH}} {figure:>7}  {interval:<18}  {verdict}".rstrip())


def _print_warnings(rows: Sequence[Row]) -> None:
    for warning in dict.fromkeys(row["warning"] for row in rows if row["warning"]):
        _print_wrapped(f"Warning: {warning}")


def print_verdicts(rows: Sequence[Row], values: bool = True) -> None:
    """The rows of one run: each chapter's comparisons, and below them their reasons."""
    click.echo()
    _print_wrapped(f"{rows[0]['run']} on {rows[0]['machine']} {rows[0]['label']}")
    click.echo()
    _print_columns("comparison", "change", "95% interval", "verdict")
    for chapter, together in groupby(rows, key=lambda row: str(row["chapter"])):
        own = sorted(together, key=lambda row: row["comparison"] != chapter)
        if own[0]["comparison"] != chapter:
            print_line(chapter)
        names_by_reason = defaultdict(list)
        for row in own:
            name = str(row["comparison"])
            interval = f"{change(row['low'])} to {change(row['high'])}" if row["low"] else ""
            shown = name if name == chapter else f"  {name}"
            _print_columns(shown, change(row["ratio"]), interval, row["verdict"])
            if values and row["ratio"] and row["objective"] != "rate":
                _print_wrapped(f"in speed, judged by {both_values(row)}", "    ")
            if row["reason"] and row["verdict"] != "no-detectable-effect":
                names_by_reason[row["reason"]].append(name)
        for reason, names in names_by_reason.items():
            whose = "" if len(names) == len(own) else f"{', '.join(names)}: "
            _print_wrapped(f"({whose}{reason})", "    ")
    for knobs in dict.fromkeys(row["left_out"] for row in rows if row["left_out"] and row["ratio"]):
        names = [row["comparison"] for row in rows if row["left_out"] == knobs]
        _print_wrapped(f"Left out of {', '.join(names)}: {knobs}")
    _print_warnings(rows)


def print_advice(advice: str, rows: Sequence[Row], changes: Mapping[str, str]) -> None:
    """One screen: what to do, then what each tuning did alone. `changes` are by chapter."""
    click.echo()
    _print_wrapped(f"Advice for {rows[0]['machine']}: {advice}")
    click.echo()
    rounds = [row for row in rows if row["role"] == "round"]
    tunings = [row for row in rounds if row["verdict"] != "invalid"]
    for row in sorted((row for row in tunings if row["ratio"]), key=lambda row: -row["ratio"]):
        words = changes.get(row["chapter"]) or row["chapter"]
        verdict = row["verdict"].replace("-", " ")
        print_line(f"{words:<50} {change(row['ratio']):>7}  {verdict}")
    if unmeasured := [row["chapter"] for row in tunings if not row["ratio"]]:
        _print_wrapped(f"Not measured here: {', '.join(unmeasured)}.")
    if invalid := [row["chapter"] for row in rounds if row not in tunings]:
        _print_wrapped(f"No figure, since trials went wrong: {', '.join(invalid)}.")
    _print_warnings(rows)
    print_line(f"\nEvery comparison and reason: scripts/lab results {rows[0]['run']}")


def print_csv(rows: Sequence[Row]) -> None:
    columns = columns_of(ComparisonRow)
    sys.stdout.write(csv_text([columns, *([row[name] for name in columns] for row in rows)]))


class Progress:
    """One line that rewrites itself on a terminal; in a log, a line for each comparison."""

    def __init__(self, seconds: dict[str, float], prefix: str = "") -> None:
        self.prefix = prefix  # where several servers report at once, each gets lines of its own
        self.seconds = seconds  # expected, by chapter, in order
        self.chapter, self.started, self.subject = "", 0.0, ""

    def begin(self, chapter: str) -> None:
        self.chapter, self.started, self.subject = chapter, time.monotonic(), ""
        self.report("starting")

    def report(self, text: str) -> None:
        names = list(self.seconds)
        position = names.index(self.chapter)
        left = max(self.seconds[self.chapter] - (time.monotonic() - self.started), 0)
        if said := re.search(r", about (\d+) s left$", text):  # the chapter knows better
            left, text = int(said[1]), text[: said.start()]
        left += sum(self.seconds[name] for name in names[position + 1 :])
        eta = f"about {left / 60:.0f} min left" if left >= 60 else "under a minute left"
        line = _plain(f"{self.prefix}[{position + 1}/{len(names)}, {eta}] {self.chapter}  {text}")
        if sys.stderr.isatty() and not self.prefix:
            click.echo(
                f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}", nl=False, err=True
            )
        elif text and (subject := text.partition(":")[0]) != self.subject:
            self.subject = subject
            click.echo(line, err=True)

    def tell(self, text: str) -> None:
        """A line that stays."""
        clear = "\r\x1b[K" if sys.stderr.isatty() else ""
        click.echo(f"{clear}{self.prefix}{_plain(text)}", err=True)

    def end(self, outcome: str) -> None:
        self.tell(f"{self.chapter} ({time.monotonic() - self.started:.0f} s): {outcome}")
