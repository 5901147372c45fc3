"""Replaying notebooks for the site: in parallel, and only when something that they read changed."""

import hashlib
import json
import logging
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

import rpslab
from rpslab.analysis.tables import Tables
from rpslab.chapters.catalog import Entry
from rpslab.errors import LabError
from rpslab.model.options import NO_RUN
from rpslab.site.execution import ExecutedCell, execute_to_file, warm_up
from rpslab.site.render import RenderedCell, render
from rpslab.store.runs import Run

log = logging.getLogger("mkdocs.plugins.rpslab")

MOST_AT_ONCE = 8
KEPT_SECONDS = 7 * 24 * 3600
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


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(repr(part).encode())
    return digest.hexdigest()[:32]


def _contents(folder: Path, pattern: str) -> str:
    return _digest(path.read_bytes() for path in sorted(folder.rglob(pattern)) if path.is_file())


def _listing(folder: Path) -> str:
    """Names and times: cheaper than reading thousands of files once more."""
    paths = sorted(f"{top}/{name}" for top, _, names in os.walk(folder) for name in names)
    return _digest((path, os.lstat(path).st_mtime_ns) for path in paths)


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
                    target=execute_to_file, args=(replay.entry.path, given, out)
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
        _contents(Path(rpslab.__file__).parent, "*.py"),
        _contents(Path(rpslab.__file__).parent, "*.toml"),
        _contents(root / "data" / "published", "*"),
        _contents(root / "server" / "rivals", "server.toml"),
        [version(name) for name in ("mkdocs-jupyter", "plotly")],
        {replay.entry.name: replay.entry.round for replay in replays},
        [_listing(data / name) for name in ("runs", "imported")],  # any page may read any run
    ]
    files = [
        cache / f"{_digest([shared, each.entry.path.read_bytes(), each.run and each.run.id])}.json"
        for each in replays
    ]
    outcomes: dict[Path, Outcome] = {}
    for file in files:
        with suppress(OSError, ValidationError):
            outcomes[file] = _CELLS.validate_json(file.read_bytes())
            file.touch()
    stale = {file: r for file, r in zip(files, replays, strict=True) if file not in outcomes}
    log.info("Replaying %d notebooks; %d are unchanged", len(stale), len(outcomes))

    fresh = dict(zip(stale, executed([*stale.values()], data), strict=True))
    outcomes |= {file: each for file, each in fresh.items() if isinstance(each, LabError)}
    if sound := {file: each for file, each in fresh.items() if not isinstance(each, LabError)}:
        with tempfile.TemporaryDirectory() as scratch:
            for file, cells in zip(sound, render([*sound.values()], Path(scratch)), strict=True):
                outcomes[file] = cells
                _keep(file, cells)
    _forget_unused(cache)
    return [outcomes[file] for file in files]


def _keep(file: Path, cells: list[RenderedCell]) -> None:
    with suppress(OSError):  # a read-only lab still builds, only slowly
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(_CELLS.dump_json(cells))


def _forget_unused(cache: Path) -> None:
    for file in cache.glob("*.json"):
        with suppress(OSError):
            if file.stat().st_mtime < time.time() - KEPT_SECONDS:
                file.unlink()
