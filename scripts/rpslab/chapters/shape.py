"""What a chapter's notebook must have, as advice for its author."""

import ast
import re

from rpslab.chapters.catalog import Entry, SourceCell, read_cells
from rpslab.chapters.new_chapter import TO_WRITE
from rpslab.measure.knobs.kinds import knob_for
from rpslab.model.options import Options

_A_ROUND_TAKES = ("target", "profile", "server", "replay")
_MEASURING_STEPS = ("lab.provision()", "lab.build()")
_TUNING_STEPS = (
    "## The mechanism",
    "lab.measure(ROUND)",
    ".chart()",
    ".flame_graph()",
    "## What it means",
    ".explain()",
    "lab.risk(ROUND)",
    "lab.by_hand(ROUND)",
)


def is_draft(cells: list[SourceCell]) -> bool:
    return any(TO_WRITE in cell.source for cell in cells if cell.kind == "markdown")


def _parameter_faults(entry: Entry, cells: list[SourceCell]) -> list[str]:
    cell = next((cell for cell in cells if "parameters" in cell.tags), None)
    if cell is None:
        return ["Add a cell tagged `parameters`; `scripts/lab new` writes one to copy."]
    given = {
        ast.unparse(line.targets[0]): ast.unparse(line.value)
        for line in ast.parse(cell.source).body
        if isinstance(line, ast.Assign)
    }
    needed = _A_ROUND_TAKES if entry.round else ("data",)
    found = [f"Add the parameter {name}." for name in needed if name not in given]
    for name, field in Options.model_fields.items():
        # `lab run` passes only what differs from these defaults.
        changed = given.get(name, repr(field.default)) != repr(field.default)
        if changed and name not in entry.parameters:
            found.append(f"Set the parameter {name} back to {field.default!r}.")
    return found


def faults(entry: Entry) -> list[str]:
    cells = read_cells(entry.path)
    found = _parameter_faults(entry, cells)
    if is_draft(cells):
        found.append(f"Replace the template's prose, wherever it says {TO_WRITE}")
    if not (cells and cells[0].kind == "markdown" and re.match(r"# .+\n\s*\S", cells[0].source)):
        found.append("Begin with a Markdown cell: `# Title`, then the chapter's question.")
    if any(cell.has_outputs for cell in cells):
        found.append("Clear the outputs: `jupyter nbconvert --clear-output --inplace FILE`.")
    code = [cell.source for cell in cells if cell.kind == "code" and "parameters" not in cell.tags]
    if any(re.search(r"\bif\b.*\breplay\b", source) for source in code):
        found.append("Do not branch on replay: the same cells must serve a run and its page.")
    if entry.round is None:
        return found
    steps = [f'Chapter("{entry.name}", globals())', *_MEASURING_STEPS]
    steps += _TUNING_STEPS if entry.round.knobs else ()
    text = "\n".join(cell.source for cell in cells)
    found += [f"Add `{step}`." for step in steps if step not in text]
    if not entry.round.risk and any(knob_for(setting).risky for setting in entry.round.knobs):
        found.append('A knob of this round is risky. Say how, in the round\'s "risk".')
    return found
