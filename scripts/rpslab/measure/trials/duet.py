"""A duet: both arms are under load, and pass the machine back and forth many times a second.

Noise that outlasts a turn hits both alike. They never run at the same moment, because the kernel
charges interrupt work to whichever process is running, so each arm would pay half of the other's.
"""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rpslab.errors import LabError
from rpslab.measure.hosts.host import quote
from rpslab.measure.load.generator import RawTrial, Send
from rpslab.measure.servers.running import RunningServer
from rpslab.measure.targets.base import Endpoint
from rpslab.measure.trials.arms import LiveArm
from rpslab.measure.trials.counters import added_up, cpu_use, seconds_in
from rpslab.store.records import CpuUse
from rpslab.threads import in_background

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


def play_duet(arms: Sequence[LiveArm], sends: Sequence[Send], drain: bool) -> list[RawTrial]:
    """With `drain`, a turn ends by letting the server run out of requests, not by stopping it."""
    client, server = arms[0].clients[0], arms[0].bed.server
    notes = [quote(client.scratch("load") + ".pid") for _ in arms]
    sending = [
        in_background(partial(send, f"echo $$ > {note}; kill -STOP $$"))
        for send, note in zip(sends, notes, strict=True)
    ]
    held = [
        [_held(client, note), *live.running.pids()] for note, live in zip(notes, arms, strict=True)
    ]
    turns = _conduct(client, held, arms[0].arm.traffic.duration, drain)
    return [
        replace(sent.result(), spans=[(seconds_in(a), seconds_in(b)) for a, b in own]).noting(
            client_cpu=[_use_in(own, client)],
            server_cpu=_use_in(own, server),
            turn_ms=TURN_MS,
            drained=drain,
        )
        for sent, own in zip(sending, turns, strict=True)
    ]


def _held(client: Endpoint, note: str) -> int:
    """The process group of a load that is on hold, once it is waiting for SIGCONT."""
    stopped = f'grep -qs "^State:.T" "/proc/$(cat {note} 2>/dev/null)/status"'
    wait = f"until {stopped}; do sleep 0.005; done; cat {note}"
    return int(client.host.run(f"timeout 30 sh -c {quote(wait)}", doing="start the load"))


def _conduct(endpoint: Endpoint, arms: list[list[int]], seconds: float, drain: bool) -> list[Turns]:
    """Each arm is its load's stopped process group, then its server's processes."""
    arguments = map(json.dumps, [TURN_MS / 1000, drain * DRAIN_MS / 1000, *arms])
    words = ["taskset", "-c", endpoint.cpu_list, sys.executable, "-I", "-S", _CONDUCTOR, *arguments]
    script = endpoint.host.journal.tracked("the conductor", "exec " + " ".join(map(quote, words)))
    turns: list[Turns] = json.loads(endpoint.host.run(script, b"", seconds + 60, "conduct a duet"))
    return turns


def _use_in(turns: Turns, endpoint: Endpoint) -> CpuUse:
    steady = turns[1:-1] or turns  # wrk starts in its first turn, and reports in its last
    return added_up([cpu_use(before, after, endpoint.cpus) for before, after in steady])
