"""A duet: both arms are under load, and pass the machine back and forth many times a second.

Noise that outlasts a turn hits both alike. They never run at the same moment, because the kernel
charges interrupt work to whichever process is running, so each arm would pay half of the other's.
"""

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from rpslab.errors import LabError
from rpslab.measure.hosts.host import quote
from rpslab.measure.servers.running import RunningServer
from rpslab.measure.targets.base import Endpoint
from rpslab.measure.trials.counters import added_up, cpu_use, seconds_in
from rpslab.store.records import CpuUse

# Together they are under TCP's delayed ACK of 40 ms, so no timer of a paused arm fires.
TURN_MS = 25
DRAIN_MS = 10
_CONDUCTOR = Path(__file__).with_name("conductor.py")

Turns = list[tuple[str, str]]  # the kernel's counters before and after each of one arm's turns


def survives_a_pause(running: RunningServer, check_reply: Callable[[], object]) -> bool:
    """SIGSTOP makes a waiting epoll_wait fail, and some servers exit on that."""
    check_reply()
    process, pids = running.process, " ".join(map(str, running.pids()))
    process.host.execute(f"kill -STOP {pids}; sleep 0.02; kill -CONT {pids}; sleep 0.1")
    try:
        check_reply()
    except LabError:
        return False
    return process.exit_status() is None


def conduct(
    endpoint: Endpoint, held: Sequence[tuple[int, RunningServer]], seconds: float, drain: bool
) -> list[Turns]:
    """Run to their end each arm's wrk, given as its stopped process group, and its server.

    With `drain`, a turn ends by letting the server run out of requests, in place of stopping it.
    """
    arms = [[group, *server.pids()] for group, server in held]
    arguments = map(json.dumps, [TURN_MS / 1000, drain * DRAIN_MS / 1000, *arms])
    words = ["taskset", "-c", endpoint.cpu_list, sys.executable, "-I", "-S", _CONDUCTOR, *arguments]
    script = endpoint.host.journal.tracked("the conductor", "exec " + " ".join(map(quote, words)))
    turns: list[Turns] = json.loads(endpoint.host.run(script, b"", seconds + 60, "conduct a duet"))
    return turns


def use_in(turns: Turns, endpoint: Endpoint) -> CpuUse:
    steady = turns[1:-1] or turns  # wrk starts in its first turn, and reports in its last
    return added_up([cpu_use(before, after, endpoint.cpus) for before, after in steady])


def spans(turns: Turns) -> list[tuple[float, float]]:
    """When each turn began and ended, by the monotonic clock."""
    return [(seconds_in(before), seconds_in(after)) for before, after in turns]
