"""The comparisons of all stored runs, with one run in memory at a time."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rpslab import caching
from rpslab.analysis.columns import Row
from rpslab.analysis.tables import Tables
from rpslab.errors import LabError
from rpslab.store.runs import Run

Outcome = list[Row] | str  # a run's rows, or why it is left out


def _judged(lab: Tables, run: Run) -> Outcome:
    one = lab.alone(run.id)
    return one.left_out.get(run.id) or one.rows(one.opened[0])


def _remembered(lab: Tables, run: Run, cache: Path, code: list[str]) -> Outcome:
    try:
        # A machine's name depends on the other machines in the folder, so it is part of the key.
        file = cache / f"{caching.digest([code, run.machine, caching.listing(run.folder)])}.json"
    except (LabError, OSError):  # damaged, or being written
        return _judged(lab, run)
    with suppress(OSError, ValueError):
        return list(json.loads(caching.recall(file)))
    if not isinstance(outcome := _judged(lab, run), str):
        caching.keep(file, json.dumps(outcome).encode())
    return outcome


def comparisons_by_run(lab: Tables, cache: Path | None) -> Iterator[tuple[str, Outcome]]:
    """With a folder to keep rows in, only a run that has changed is judged again."""
    runs = (Run(lab.data / "runs" / run_id) for run_id in lab.ids)
    if not cache:
        yield from ((run.id, _judged(lab, run)) for run in runs)
        return
    code = caching.own_code()
    yield from ((run.id, _remembered(lab, run, cache, code)) for run in runs)
    caching.forget_unused(cache)
