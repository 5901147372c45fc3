"""The full trial of `diagnose`. Run it as root; name parts to run only those.

Each planted limit is watched five times in each of three ways. The part called `cost` measures
the CPU time of a default watch of 10,000 connections, with start-up and every child.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])

from planted_limits import PLANTS, WAYS, Plant, found_by, own_limits, planted  # noqa: E402

TRIES = 5


def trial(name):
    plant, results = PLANTS[name], []
    with planted(plant) as stage:
        for _ in range(TRIES):
            watches = [stage.diagnose("--json", way=way) for way in WAYS]
            results += [found_by(watch) for watch in watches]
    wanted = [] if name.startswith("healthy") else [name]
    right = sum(own_limits(found) == wanted for found in results)
    line, passed = f"{name}: right in {right} of {len(results)}", right == len(results)
    for key, low, high in (("delay_ms", 0.9, 1.1), ("loss_percent", 0.5, 2)):
        if true := getattr(plant, key):
            seen = [found["traffic"].get(key, 0) for found in results]
            line += f"; {key} {min(seen)} to {max(seen)}, planted {true}"
            passed &= low * true <= min(seen) and max(seen) <= high * true
    if others := {x["name"] for found in results for x in found["limits"]} - {name}:
        line += f"; also named {', '.join(sorted(others))}"
    print(line, flush=True)
    return passed


def cost():
    with planted(Plant("crowd 10000 1000")) as stage:
        start = time.monotonic()
        watch = stage.diagnose("--json", seconds=60)
        usage = os.wait4(watch.pid, 0)[2]
        share = (usage.ru_utime + usage.ru_stime) / (time.monotonic() - start)
        traffic = found_by(watch)["traffic"]
    print(f"cost: {share:.2%} of one CPU, with 10,000 connections at 1,000 requests/s: {traffic}")
    return share < 0.02


if __name__ == "__main__":
    parts = sys.argv[1:] or ["cost", *PLANTS]
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(lambda part: cost() if part == "cost" else trial(part), parts))
    sys.exit(not all(outcomes))
