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
from rpslab.threads import in_background, together

# Together they are under TCP's delayed ACK of 40 ms, so no timer of a paused arm fires.
TURN_MS = 25
DRAIN_MS = 10
STARTING_SECONDS = 0.075  # in which a load opens its connections
_CONDUCTOR = Path(__file__).with_name("conductor.py")

# For each of one arm's turns: the kernel's counters before and after it, and its replies.
Turns = list[tuple[str, str, int]]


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
    stems = [client.scratch("load") for _ in arms]
    sending = [
        in_background(partial(send, _holding(stem)))
        for send, stem in zip(sends, stems, strict=True)
    ]
    held = together([partial(_held, client, *each) for each in zip(stems, arms, strict=True)])
    seconds = arms[0].arm.traffic.duration
    turns = _conduct(client, held, seconds, drain)
    return [
        replace(sent.result(), spans=[(seconds_in(a), seconds_in(b)) for a, b, _ in own]).noting(
            client_cpu=[_use_in(steady, client)],
            server_cpu=_use_in(steady, server),
            turn_ms=TURN_MS,
            turn_replies=sum(replies for *_, replies in steady) or None,
            drained=drain,
        )
        for sent, own, steady in zip(sending, turns, steady_turns(turns, seconds), strict=True)
    ]


def _holding(stem: str) -> str:
    """Shell that gives a load its tally, and holds it until its first turn."""
    tally, note = quote(f"{stem}.tally"), quote(f"{stem}.pid")
    return (
        f"truncate -s 4096 {tally}; exec 7<>{tally}; export TALLY_FD=7; "
        f"echo $$ > {note}; kill -STOP $$"
    )


def _held(client: Endpoint, stem: str, live: LiveArm) -> list[str | int]:
    """An arm as conductor.py takes it, once its load is waiting for SIGCONT."""
    server, note = live.running.pids(), quote(f"{stem}.pid")
    stopped = f'grep -qs "^State:.T" "/proc/$(cat {note} 2>/dev/null)/status"'
    wait = f"until {stopped}; do sleep 0.005; done; cat {note}"
    load = client.host.machine.run(f"timeout 30 sh -c {quote(wait)}", doing="start the load")
    return [f"{stem}.tally", int(load), *server]


def _conduct(
    endpoint: Endpoint, arms: Sequence[object], seconds: float, drain: bool
) -> list[Turns]:
    arguments = map(json.dumps, [TURN_MS / 1000, drain * DRAIN_MS / 1000, *arms])
    words = ["taskset", "-c", endpoint.cpu_list, sys.executable, "-I", "-S", _CONDUCTOR, *arguments]
    host = endpoint.host.machine
    script = host.journal.tracked("the conductor", "exec " + " ".join(map(quote, words)))
    turns: list[Turns] = json.loads(host.run(script, b"", seconds + 60, "conduct a duet"))
    return turns


def steady_turns(turns: Sequence[Turns], seconds: float) -> list[Turns]:
    """The same turns of each arm, without those in which its load starts or reports.

    They are chosen by the clock alone, so that a server which stalls still pays for it.
    """
    began = min((seconds_in(own[0][0]) for own in turns if own), default=0)
    rounds = [
        each
        for each in zip(*turns, strict=False)
        if seconds_in(each[0][0]) - began >= STARTING_SECONDS
        and seconds_in(each[-1][1]) - began <= seconds + TURN_MS / 4000
    ]
    return [[each[n] for each in rounds] or own for n, own in enumerate(turns)]


def _use_in(turns: Turns, endpoint: Endpoint) -> CpuUse:
    return added_up([cpu_use(before, after, endpoint.cpus) for before, after, _ in turns])
