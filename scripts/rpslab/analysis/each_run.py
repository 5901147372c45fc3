"""The comparisons of all stored runs, with one run at a time in the memory of each process."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from rpslab import caching
from rpslab.analysis.columns import Row
from rpslab.analysis.tables import Tables
from rpslab.errors import LabError
from rpslab.store.runs import Run

Outcome = list[Row] | str  # a run's rows, or why it is left out
RUNS_WORTH_A_PROCESS, MOST_PROCESSES = 20, 4


def _judged(lab: Tables, run: Run) -> Outcome:
    one = lab.alone(run.id)
    return one.left_out.get(run.id) or one.rows(one.opened[0])


def _remembered(data: Path, cache: Path, code: list[str], run_id: str) -> Outcome:
    lab, run = Tables(data, []), Run(data / "runs" / run_id)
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
    if not cache:
        yield from ((each, _judged(lab, Run(lab.data / "runs" / each))) for each in lab.ids)
        return
    outcome_of = partial(_remembered, lab.data, cache, caching.own_code())
    if processes := min(os.cpu_count() or 1, len(lab.ids) // RUNS_WORTH_A_PROCESS, MOST_PROCESSES):
        with ProcessPoolExecutor(processes) as pool:
            yield from zip(lab.ids, pool.map(outcome_of, lab.ids), strict=True)
    else:
        yield from zip(lab.ids, map(outcome_of, lab.ids), strict=True)
    caching.forget_unused(cache)
