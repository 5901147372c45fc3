"""Replaying notebooks for the site: in parallel, and only when something that they read changed."""

import json
import logging
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, cast

from plotly.utils import PlotlyJSONEncoder
from pydantic import TypeAdapter, ValidationError

from rpslab import caching
from rpslab.analysis.tables import Tables
from rpslab.chapters.catalog import Entry
from rpslab.chapters.execute import ExecutedCell, execute, warm_up
from rpslab.errors import LabError
from rpslab.model.options import NO_RUN
from rpslab.site.render import RenderedCell, render
from rpslab.store.runs import Run

log = logging.getLogger("mkdocs.plugins.rpslab")

MOST_AT_ONCE = 8
_CELLS = TypeAdapter(list[RenderedCell])


@dataclass(frozen=True)
class Replay:
    entry: Entry
    run: Run | None


Outcome = list[RenderedCell] | LabError


def replays_of(entries: Sequence[Entry], lab: Tables) -> list[Replay]:
    """One for each run that a chapter shows, or one with no run."""
    shown = [(entry, lab.showing(entry.name) if entry.round else []) for entry in entries]
    unmeasured = [Replay(entry, None) for entry, runs in shown if not runs]
    return [Replay(entry, run) for entry, runs in shown for run in runs] + unmeasured


def _execute_to_file(notebook: Path, parameters: dict[str, str], out: Path) -> None:
    """For a process of its own. `out` gets the cells as JSON, or else why it failed."""
    try:
        outcome: object = execute(notebook, parameters)
    except LabError as error:
        outcome = str(error)
    except KeyboardInterrupt:
        return
    out.write_text(json.dumps(outcome, cls=PlotlyJSONEncoder), encoding="utf-8")


def executed(replays: Sequence[Replay], data: Path) -> list[list[ExecutedCell] | LabError]:
    """Each in a process of its own. A fork starts with all that this one has imported and read."""
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    if replays:
        warm_up(replays[0].entry.path)
    running: dict[int, BaseProcess] = {}
    with tempfile.TemporaryDirectory() as scratch:
        outs = [Path(scratch, f"{number}.json") for number in range(len(replays))]
        try:
            for replay, out in zip(replays, outs, strict=True):
                if len(running) >= min(os.cpu_count() or 1, MOST_AT_ONCE):
                    running.pop(cast(int, wait(running)[0])).join()
                given = {"replay": replay.run.id if replay.run else NO_RUN, "data": str(data)}
                child = context.Process(
                    target=_execute_to_file, args=(replay.entry.path, given, out)
                )
                child.start()
                running[child.sentinel] = child
            for child in running.values():
                child.join()
        finally:
            for child in running.values():
                child.kill()  # all before any wait, which a second Ctrl-C would cut short
            for child in running.values():
                child.join()
        found = [json.loads(o.read_bytes()) if o.exists() else "it stopped Python" for o in outs]
    return [LabError(each) if isinstance(each, str) else each for each in found]


def replayed(replays: Sequence[Replay], root: Path, data: Path) -> list[Outcome]:
    """Each replay's cells, or why it failed."""
    cache = root / ".cache" / "site"
    shared = [
        caching.own_code(),
        caching.contents(root / "data" / "published", "*"),
        caching.contents(root / "server" / "rivals", "server.toml"),
        [version(name) for name in ("mkdocs-jupyter", "plotly")],
        {replay.entry.name: replay.entry.round for replay in replays},
        [caching.listing(data / name) for name in ("runs", "imported")],  # a page may read any
    ]
    keys = ([shared, each.entry.path.read_bytes(), each.run and each.run.id] for each in replays)
    files = [cache / f"{caching.digest(key)}.json" for key in keys]
    outcomes: dict[Path, Outcome] = {}
    for file in files:
        with suppress(OSError, ValidationError):
            outcomes[file] = _CELLS.validate_json(caching.recall(file))
    stale = {file: r for file, r in zip(files, replays, strict=True) if file not in outcomes}
    log.info("Replaying %d notebooks; %d are unchanged", len(stale), len(outcomes))

    fresh = dict(zip(stale, executed([*stale.values()], data), strict=True))
    outcomes |= {file: each for file, each in fresh.items() if isinstance(each, LabError)}
    if sound := {file: each for file, each in fresh.items() if not isinstance(each, LabError)}:
        with tempfile.TemporaryDirectory() as scratch:
            for file, cells in zip(sound, render([*sound.values()], Path(scratch)), strict=True):
                outcomes[file] = cells
                caching.keep(file, _CELLS.dump_json(cells))
    caching.forget_unused(cache)
    return [outcomes[file] for file in files]
