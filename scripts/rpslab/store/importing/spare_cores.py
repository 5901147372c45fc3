"""Spare Cores' web benchmark of EC2's Intel and Graviton instances, from a checkout of its data."""

import csv
import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from rpslab.errors import LabError
from rpslab.store.documents import read_document
from rpslab.user_text import plain_spaces, read_user_text

FOLDER = "spare-cores"
_RESULTS = "results.json"
_LARGEST_FILE = 1_000_000
# Compute-optimised, with four vCPUs like the articles' hosts. Each generation has its processor.
_FAMILY = re.compile(r"(c\d+[gi]?)n?\.xlarge")
_PROCESSORS = {
    "c5": "Intel Skylake or Cascade Lake",
    "c6i": "Intel Ice Lake",
    "c7i": "Intel Sapphire Rapids",
    "c8i": "Intel Granite Rapids",
    "c6g": "Graviton2",
    "c7g": "Graviton3",
    "c8g": "Graviton4",
}


class BenchmarkRow(BaseModel):
    """One row of the benchmark's output, under its own names."""

    size: Annotated[str, Field(pattern=r"^\d{1,6}k$")]
    threads: int
    connections: int
    rps: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    failed: int


class _Meta(BaseModel):
    start: datetime
    exit_code: int


class InstanceResults(BaseModel):
    name: str
    processor: str
    measured: str  # the date
    trials: list[BenchmarkRow]


class SpareCores(BaseModel):
    format: Literal[1] = 1
    instances: list[InstanceResults]

    def save(self, data: Path) -> None:
        """In place of an earlier import. Its licence is not the lab's, so git ignores it."""
        folder = data / "imported" / FOLDER
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
            (partial := folder / "results.partial").write_text(self.model_dump_json())
            partial.replace(folder / _RESULTS)
        except OSError as error:
            raise LabError(
                f"Cannot write to {folder}: {error.strerror}. "
                "Fix that, or choose another folder with --data."
            ) from None


def read_checkout(checkout: Path) -> tuple[SpareCores, list[str]]:
    """What it holds, and what had to be left out."""
    instances, problems = [], []
    for folder in sorted(checkout.glob("data/aws/*/static_web")):
        name = folder.parent.name
        if not ((family := _FAMILY.fullmatch(name)) and family[1] in _PROCESSORS):
            continue
        try:
            date, trials = _date(folder / "meta.json"), _trials(folder / "stdout")
        except LabError as error:
            problems.append(f"{name}, for {error}")
            continue
        sound = [each for each in trials if each.rps and not each.failed]
        if not sound or len(sound) < len(trials):
            problems.append(f"{name}: {len(trials) - len(sound)} of {len(trials)} trials failed.")
        if sound:
            processor = _PROCESSORS[family[1]]
            instances.append(
                InstanceResults(name=name, processor=processor, measured=date, trials=sound)
            )
    if not instances:
        why = problems[0] if problems else "it has no data/aws/c7g.xlarge/static_web, or the like."
        raise LabError(
            f"Cannot import the folder {checkout}: {why} A folder must be the top of a checkout "
            "of Spare Cores' data (see docs/importing.md). For wrk reports, name the files."
        )
    return SpareCores(instances=instances), problems


def _text(path: Path) -> str:
    try:
        return plain_spaces(read_user_text(path, _LARGEST_FILE))
    except LabError as error:
        raise LabError(f"its {path.name}: {error}") from None


def _date(path: Path) -> str:
    try:
        meta = _Meta.model_validate_json(_text(path))
    except ValidationError:
        raise LabError("its meta.json: it has no start or exit_code.") from None
    if meta.exit_code:
        raise LabError(f"its benchmark ended with status {meta.exit_code}.")
    return meta.start.date().isoformat()


def _trials(path: Path) -> list[BenchmarkRow]:
    reader = csv.DictReader(filter(str.strip, map(str.strip, _text(path).splitlines())))
    try:
        return [BenchmarkRow.model_validate(row) for row in reader]
    except (ValidationError, csv.Error):
        columns = ", ".join(BenchmarkRow.model_fields)
        raise LabError(f"its stdout: row {reader.line_num} lacks one of {columns}.") from None


def stored(data: Path) -> list[InstanceResults]:
    path = data / "imported" / FOLDER / _RESULTS
    try:
        return read_document(path, SpareCores).instances if path.exists() else []
    except LabError:
        raise LabError("Spare Cores' results are damaged. Import the checkout again.") from None
