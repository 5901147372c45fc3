"""What reading costs with the lab's runs, and with ten times as many. It needs 500 MB in /tmp."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[3]
TIMES = 10


def copied(data, times):
    """None keeps its own name: beside a folder of that name, the others would count as damaged."""
    for run in (ROOT / "data/runs").glob("run-*"):
        for number in range(times):
            shutil.copytree(run, data / "runs" / f"{run.name}-{number}")
    return data


def cost(*words):
    began = time.monotonic()
    command = [sys.executable, "-m", "rpslab", *map(str, words)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, cwd=ROOT)
    complaints = child.stderr.read()  # a run that is left out would cost nothing
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0 and not complaints, complaints
    return f"{time.monotonic() - began:5.1f} s, {used.ru_maxrss / 1024:4.0f} MB"


if __name__ == "__main__":
    search = max(ROOT.glob("data/runs/*/tune/search")).parents[1].name + "-0"
    for times in (1, TIMES):
        with tempfile.TemporaryDirectory() as scratch:
            data = ["--data", copied(Path(scratch), times)]
            print(len([*Path(scratch, "runs").iterdir()]), "runs")
            print("  export RUN    ", cost("export", search, "--out", f"{scratch}/out", *data))
            print("  results, first", cost("results", *data))
            print("  results, again", cost("results", *data))
