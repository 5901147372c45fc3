"""`lab run`'s loop: one notebook after another, where a failure costs only its own chapter."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from rpslab.chapters.catalog import Entry, find_chapter
from rpslab.chapters.worker import ENDED
from rpslab.errors import LabError
from rpslab.measure.hosts.host import tail
from rpslab.model.options import Options
from rpslab.root import lab_root

Report = Callable[[str], None]


def chapters_to_run(entries: list[Entry], named: Sequence[str], profile: str) -> list[Entry]:
    if not named:
        wanted = ("always", "full") if profile == "full" else ("always",)
        usual = [entry for entry in entries if entry.round and entry.round.runs in wanted]
        return sorted(usual, key=lambda entry: bool(entry.round and entry.round.search))
    chosen = [find_chapter(entries, name) for name in named]
    for entry in chosen:
        if not entry.round:
            raise LabError(f"{entry.name} measures nothing. `scripts/lab site` builds its page.")
    return [entry for entry in entries if entry in chosen]


@contextmanager
def notebook_runner() -> Iterator[Callable[[Entry, Options, Report], str]]:
    """Gives the call that runs one, and returns why it failed; empty if it did not."""
    environment = os.environ | {"RPSLAB_ROOT": str(lab_root())}
    with (
        tempfile.TemporaryDirectory() as scratch,
        Path(scratch, "errors").open("wb") as errors,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "rpslab.chapters.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            bufsize=0,
            start_new_session=True,  # Ctrl-C is ours to handle
        ) as worker,
    ):
        try:
            yield partial(_run_notebook, worker, Path(scratch))
        finally:
            with suppress(ProcessLookupError, PermissionError):  # it has ended already
                os.killpg(worker.pid, signal.SIGKILL)


def _run_notebook(
    worker: "subprocess.Popen[bytes]", scratch: Path, entry: Entry, options: Options, report: Report
) -> str:
    assert worker.stdin and worker.stdout
    outcome = scratch / f"{entry.name}.outcome"
    parameters = options.model_dump(include={*options.changed(), *entry.parameters})
    with suppress(BrokenPipeError):
        worker.stdin.write(json.dumps([str(entry.path), parameters, str(outcome)]).encode() + b"\n")
    while (said := worker.stdout.read(65536)) and ENDED not in said:
        report(said.decode(errors="replace").splitlines()[-1].strip())
    if outcome.exists():
        return outcome.read_text()
    return f"it stopped Python:\n{tail((scratch / 'errors').read_text(errors='replace'), 1)}"
