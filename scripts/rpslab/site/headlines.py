"""Figures in the README and the manual, written from the stored runs between two comments.

    <!-- figures: KIND ARGUMENT… -->what is generated<!-- end -->

To add a kind, write a function from the tables and the arguments to Markdown, and list it in KINDS.
"""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rpslab.analysis.tables import OUR_SERVER, Tables
from rpslab.charts.columns import percent, rounded
from rpslab.errors import LabError
from rpslab.views import machines

# A block whose opening follows a backtick is an example.
_BLOCK = re.compile(r"(?<!`)(<!-- figures: (.+?) -->).*?(<!-- end -->)", re.DOTALL)
NOT_MEASURED = "not measured"


def _measured(lab: Tables, name: str) -> pd.DataFrame:
    """A row for each machine. `name` is `CHAPTER`, `CHAPTER/COMPARISON` or `compare/LABEL`."""
    chapter, _, comparison = name.partition("/")
    if chapter == "compare":
        rows = lab.chapter(chapter).comparisons
        rows = rows[rows.label == comparison].assign(agree=True)
    else:
        rows = lab.effects[(lab.effects.chapter == chapter) & (lab.effects.server == OUR_SERVER)]
        rows = rows[rows.comparison == (comparison or chapter)]
    return machines.judged(lab.real(rows)).drop_duplicates("machine_id", keep="last")


def _titled(arguments: Sequence[str]) -> list[tuple[str, str]]:
    """`TITLE=NAME`, or a name alone."""
    return [(title or name, name) for title, _, name in (a.rpartition("=") for a in arguments)]


def _table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [titles, ["---"] * len(titles), *rows]
    cells = ([str(cell).replace("|", "\\|") for cell in line] for line in lines)
    return "\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in cells) + "\n\n"


def _estimate(row: Any) -> str:
    return f"{percent(row.ratio)} ({percent(row.low)} to {percent(row.high)})"


def span(lab: Tables, arguments: Sequence[str]) -> str:
    """For a sentence: one comparison's range over machines."""
    rows = _measured(lab, " ".join(arguments))
    return machines.spread(rows) if len(rows) else NOT_MEASURED


def headlines(lab: Tables, arguments: Sequence[str]) -> str:
    """For the README: its links count from the lab's root."""

    def line(title: str, name: str) -> list[object]:
        rows = _measured(lab, name)
        if rows.empty:
            return [title, NOT_MEASURED, "", ""]
        found = machines.outcome(rows)
        runs = (f"[{n}](data/runs/{r.run}/{r.chapter})" for n, r in enumerate(rows.itertuples(), 1))
        return [title, machines.spread(rows), machines.OUTCOMES.get(found, found), " ".join(runs)]

    every = pd.concat(_measured(lab, name) for name in ["", *dict(_titled(arguments)).values()])
    figure = machines.figure_words(every)
    titles = [
        "Change",
        f"{figure[0].upper()}{figure[1:]}, range over machines",
        "Result",
        "Raw files, by machine",
    ]
    return _table(titles, [line(*each) for each in _titled(arguments)])


def by_machine(lab: Tables, arguments: Sequence[str]) -> str:
    """A column for each machine. A `compare` run adds its rates, CPU time, p99 and id."""

    def cell(row: Any) -> str:
        if row.chapter != "compare":
            return _estimate(row) + (f", {row.runs} runs" if row.runs > 1 else "")
        judged = {"rate": "requests a second", "cpu": "µs of CPU per request, with its services"}
        what = judged.get(row.objective, f"µs at {row.objective}")
        figures = [
            f"{rounded(a)} → {rounded(b)} {unit}"
            for a, b, unit in (
                (row.a_value, row.b_value, what),
                (row.a_cpu_us, row.b_cpu_us, "µs of CPU per request"),
                (row.a_p99_us / 1000, row.b_p99_us / 1000, "ms at p99, in one trial alone"),
            )
            if pd.notna(a) and pd.notna(b)
        ]
        return "<br>".join([f"**{_estimate(row)}**", *figures, f"`{row.run}`"])

    found = {
        title: {str(row.machine): cell(row) for row in _measured(lab, name).itertuples()}
        for title, name in _titled(arguments)
    }
    names = sorted({name for cells in found.values() for name in cells})
    rows = ([title, *(cells.get(n, NOT_MEASURED) for n in names)] for title, cells in found.items())
    return _table(["B against A (95% interval)", *names], rows)


KINDS: dict[str, Callable[[Tables, Sequence[str]], str]] = {
    "range": span,
    "headlines": headlines,
    "by-machine": by_machine,
    "certainty": lambda lab, _: f"\n\n{machines.certainty(lab, OUR_SERVER)}\n\n",
}


def regenerated(root: Path, lab: Tables) -> dict[Path, str]:
    """The new text of each file whose figures are not those of the stored runs."""

    def block(found: re.Match[str]) -> str:
        try:
            kind, *arguments = shlex.split(found[2])
        except ValueError as error:
            raise LabError(f"{found[1]} cannot be read: {error}.") from None
        if kind not in KINDS or "<!-- figures:" in found[0][1:]:
            raise LabError(f"{found[1]} needs one of {', '.join(KINDS)}, and its <!-- end -->.")
        return f"{found[1]}{KINDS[kind](lab, arguments)}{found[3]}"

    paths = [*root.glob("README.md"), *sorted(root.glob("docs/*.md"))]
    texts = {path: path.read_text(encoding="utf-8") for path in paths}
    return {path: new for path, old in texts.items() if (new := _BLOCK.sub(block, old)) != old}
