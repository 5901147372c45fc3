"""`compare` on questions whose answers are known: jsond against itself, and against a planted cost.

Run it as root on a quiet machine: .venv/bin/python -P scripts/tests/benchmarks/method.py [CHECK]...
"""

import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rpslab.measure.targets.cpus import split_cpus

ROOT = Path(__file__).parents[3]
JSOND = ROOT / "server/build/jsond"
START = f"{JSOND} --bind {{host}} --port {{port}}"
INTERLEAVED = {"duet": "false"}
TRIES = 4


def compare(turns=0, **parameters):
    """The row of one comparison, in which B runs a loop of this many turns in each request."""
    command = [sys.executable, "-m", "rpslab", "compare", "--json", "--yes"]
    command += ["--a", START, "--b", f"{START} --burn {turns}"]
    command += [word for name, value in parameters.items() for word in ("-p", name, str(value))]
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as data:
        done = subprocess.run([*command, "--data", data], capture_output=True, cwd=ROOT, check=True)
    return json.loads(done.stdout) | {"seconds": time.monotonic() - began}


def loop_ns(turns):
    return float(subprocess.check_output([JSOND, "--time-burn", str(turns)]))


def half_width(row):
    return (row["high"] - row["low"]) / 2


def plant(percent, usual_ns, **parameters):
    """Returns by how many points the cost that was found exceeds the one that was planted."""
    turns = round(10 * percent * usual_ns / loop_ns(1000))
    row = compare(turns, **parameters)
    # A request's cost drifts with the machine, so it comes from the same trials.
    planted, found = 100 * loop_ns(turns) / request_ns(row), 100 * (1 / row["ratio"] - 1)
    print(
        f"  planted {planted:4.1f}%, found {found:4.1f}% ±{100 * half_width(row):.1f}: "
        f"{row['verdict']}, with wrk {row['client_busy']:.0%} busy",
        flush=True,
    )
    return found - planted


def request_ns(row):
    return 1e9 * row["server_busy"] / row["a_value"]


def take_a_sixth():
    """Of each of the client's milliseconds, so that its work takes a fifth longer."""
    os.sched_setaffinity(0, split_cpus(os.sched_getaffinity(0))[1][:1])
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    began = time.monotonic()
    while True:
        time.sleep(0.001)
        while time.process_time() < (time.monotonic() - began) / 6:
            pass


def itself():
    rows = [compare(**INTERLEAVED) for _ in range(20)]
    alarms = sum(row["verdict"] in ("faster", "slower") for row in rows)
    print(
        f"Interleaved, against itself: median ±{statistics.median(map(half_width, rows)):.1%}, "
        f"{alarms} false alarms of 20, the longest {max(row['seconds'] for row in rows):.0f} s"
    )


def sizes():
    cost = request_ns(compare())
    for method, parameters in {"Duet": {}, "Interleaved": INTERLEAVED}.items():
        for percent in (3, 10):
            misses = [plant(percent, cost, **parameters) for _ in range(TRIES)]
            print(f"{method}, {percent}%: off by {statistics.mean(misses):+.1f} points on average")


def slow_client():
    cost, hog = request_ns(compare()), multiprocessing.Process(target=take_a_sixth, daemon=True)
    hog.start()
    misses = [plant(10, cost) for _ in range(TRIES)]
    assert hog.is_alive()
    hog.kill()
    print(f"Slow client, 10%: off by {statistics.mean(misses):+.1f} points on average")


CHECKS = {"itself": itself, "sizes": sizes, "slow-client": slow_client}

if __name__ == "__main__":
    subprocess.run(["make", "-s", "-C", ROOT / "server"], check=True)
    for name in sys.argv[1:] or CHECKS:
        CHECKS[name]()
