"""`lab run`'s loop: one notebook after another, where a failure costs only its own chapter."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from rpslab.chapters.catalog import Entry, find_chapter
from rpslab.errors import LabError
from rpslab.measure.hosts.host import tail
from rpslab.model.options import Options
from rpslab.root import lab_root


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


def run_notebook(entry: Entry, options: Options, report: Callable[[str], None]) -> str:
    """Returns why the chapter failed; empty if it did not."""
    environment = os.environ | {"RPSLAB_ROOT": str(lab_root()), "JUPYTER_PREFER_ENV_PATH": "1"}
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as errors:
        fault = Path(scratch) / "fault"
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "rpslab.chapters.execute", entry.path, fault],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            bufsize=0,
            start_new_session=True,  # Ctrl-C is ours to handle
        ) as child:
            assert child.stdin and child.stdout
            try:
                child.stdin.write(
                    json.dumps(
                        options.model_dump(include={*options.changed(), *entry.parameters})
                    ).encode()
                    + b"\n"
                )
                while said := child.stdout.read(65536):
                    report(said.decode(errors="replace").splitlines()[-1].strip())
                child.wait()
            finally:
                child.kill()
        if child.returncode == 0:
            return ""
        if fault.exists():
            return fault.read_text()
        errors.seek(0)
        return f"its kernel stopped:\n{tail(errors.read().decode(errors='replace'), 1)}"
