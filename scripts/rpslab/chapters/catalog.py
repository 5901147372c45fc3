"""The chapters, read from notebooks/ without executing anything."""

import ast
import difflib
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rpslab.chapters.round import Round, parse_round
from rpslab.errors import LabError
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.load.kinds import generator_for
from rpslab.model.options import Options
from rpslab.model.traffic_files import read_traffic
from rpslab.root import lab_root

CONTRIBUTED = 40  # the first number of the chapters that `new` writes
FILE_NAME = re.compile(r"(\d{2,})-([a-z0-9][a-z0-9-]*)\.ipynb")


@dataclass(frozen=True)
class SourceCell:
    kind: str
    source: str
    tags: list[str]
    has_outputs: bool


@dataclass(frozen=True)
class Entry:
    path: Path
    number: int
    name: str
    title: str
    round: Round | None  # None for a chapter that only reads
    parameters: dict[str, object] = field(default_factory=dict)  # its own server and load


def read_cells(path: Path) -> list[SourceCell]:
    try:
        return [
            SourceCell(
                cell["cell_type"],
                "".join(cell["source"]),
                cell.get("metadata", {}).get("tags", []),
                bool(cell.get("outputs")),
            )
            for cell in json.loads(path.read_bytes())["cells"]
        ]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise LabError(
            f"{path.name} is not a notebook ({error}). Look for a merge conflict in it, "
            "or save it again from Jupyter."
        ) from None


def _declared_round(path: Path, cell: SourceCell) -> Round:
    try:
        (statement,) = ast.parse(cell.source).body
        if not isinstance(statement, ast.Assign):
            raise ValueError
        literal = ast.literal_eval(statement.value)
    except (SyntaxError, ValueError, TypeError) as error:
        line = f" (line {error.lineno}: {error.msg})" if isinstance(error, SyntaxError) else ""
        raise LabError(
            f"The round cell of {path.name} must hold just `ROUND = {{...}}`, with plain "
            f"values and no names or calls{line}."
        ) from None
    round = parse_round(literal, f"The round in {path.name}")
    try:
        for setting in round.settings:
            knob_for(setting)
        variants = [*round.variants.values(), *round.controls.values()]
        for kind in filter(None, [*round.traffic, *(each.traffic for each in variants)]):
            read_traffic(kind)
        for sweep in round.sweeps.values():
            generator_for(sweep.generator)
    except LabError as error:
        raise LabError(f"The round in {path.name} is not valid. {error}") from None
    return round


def read_entry(path: Path) -> Entry:
    named = FILE_NAME.fullmatch(path.name)
    if not named:
        raise LabError(f"{path.name} is not named like a chapter. Use NN-lower-case-name.ipynb.")
    cells = read_cells(path)
    prose = "\n".join(cell.source for cell in cells if cell.kind == "markdown")
    heading = re.search(r"^# +(.+)", prose, re.MULTILINE)
    declared = next((_declared_round(path, cell) for cell in cells if "round" in cell.tags), None)
    if declared and declared.name != named[2]:
        raise LabError(f'The round in {path.name} must have "name": "{named[2]}", like its file.')
    title = heading[1].strip() if heading else named[2]
    own = _own_parameters(cells) if declared and declared.runs == "named" else {}
    return Entry(path, int(named[1]), named[2], title, declared, own)


def _own_parameters(cells: list[SourceCell]) -> dict[str, object]:
    """Where its parameters cell departs from the lab's defaults."""
    given = {}
    for cell in (cell for cell in cells if "parameters" in cell.tags):
        with suppress(SyntaxError, ValueError):  # running it says what is wrong
            for line in ast.parse(cell.source).body:
                if isinstance(line, ast.Assign):
                    given[ast.unparse(line.targets[0])] = ast.literal_eval(line.value)
    return {
        k: given[k] for k, f in Options.model_fields.items() if given.get(k, f.default) != f.default
    }


def read_catalog(root: Path | None = None) -> list[Entry]:
    """Every chapter, in notebook order. Scratch notebooks, with no number, are passed over."""
    paths = ((root or lab_root()) / "notebooks").glob("[0-9]*.ipynb")
    entries = sorted(map(read_entry, paths), key=lambda entry: (entry.number, entry.name))
    seen: dict[str, Entry] = {}
    for entry in entries:
        if entry.name in seen:
            raise LabError(
                f"{seen[entry.name].path.name} and {entry.path.name} share a name. Rename one."
            )
        for needed in entry.round.needs if entry.round else []:
            if needed not in seen or seen[needed].round is None:
                raise LabError(
                    f"{entry.path.name} needs {needed}, which is not the round of an earlier "
                    "chapter. Correct the name, or renumber the notebook."
                )
        seen[entry.name] = entry
    return entries


def all_rounds() -> list[Round]:
    return [entry.round for entry in read_catalog() if entry.round]


def find_chapter(entries: list[Entry], wanted: str) -> Entry:
    """By name; a number or a notebook's path is understood too."""
    for entry in entries:
        if Path(wanted).stem in (entry.name, entry.path.stem, f"{entry.number:02d}"):
            return entry
    names = [entry.name for entry in entries]
    near = difflib.get_close_matches(wanted, names, 1)
    hint = f"Did you mean {near[0]}?" if near else f"The chapters are {', '.join(names)}."
    raise LabError(f"There is no chapter {wanted!r}. {hint}")
