"""What reading costs with the lab's runs, and with ten times as many. It needs 500 MB in /tmp."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rpslab.store.integrity import enter_in_ledger

ROOT = Path(__file__).parents[3]
TIMES = 10


def copied(data, times):
    """Each copy has the id of a run in an earlier year."""
    for run in (ROOT / "data/runs").glob("run-*"):
        for earlier in range(times):
            name = f"run-{int(run.name[4:8]) - earlier}{run.name[8:]}"
            manifest = shutil.copytree(run, data / "runs" / name) / "manifest.json"
            manifest.write_text(manifest.read_text().replace(run.name, name))
            enter_in_ledger(manifest.parent, manifest.name)
    return data


def cost(*words):
    began = time.monotonic()
    command = [sys.executable, "-m", "rpslab", *map(str, words)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=ROOT)
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0, command
    return f"{time.monotonic() - began:5.1f} s, {used.ru_maxrss / 1024:4.0f} MB"


if __name__ == "__main__":
    search = max(ROOT.glob("data/runs/*/tune/search")).parents[1].name
    for times in (1, TIMES):
        with tempfile.TemporaryDirectory() as scratch:
            data = ["--data", copied(Path(scratch), times)]
            print(len([*Path(scratch, "runs").iterdir()]), "runs")
            print("  export RUN    ", cost("export", search, "--out", f"{scratch}/out", *data))
            print("  results, first", cost("results", *data))
            print("  results, again", cost("results", *data))
