"""Lets one arm of a duet run at a time. It runs as a program of its own, with only the stdlib.

Usage: conductor.py TURN DRAIN ARM ARM. The first two are seconds. An ARM is a JSON list: the
process group of a stopped wrk, then its server's pids. It prints JSON: for each arm, the kernel's
counters before and after each of its turns.
"""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path


def send(what: signal.Signals, targets: list[int]) -> None:
    for target in targets:
        with suppress(ProcessLookupError):
            os.kill(target, what)


def counters() -> str:
    return f"{time.monotonic()}\n{Path('/proc/stat').read_text()}"


def is_running(pid: int) -> bool:
    with suppress(OSError):  # a thread may end as we look
        stats = (path.read_bytes() for path in Path(f"/proc/{pid}/task").glob("*/stat"))
        return any(stat.rpartition(b") ")[2].startswith(b"R") for stat in stats)
    return False


class Player:
    def __init__(self, wrk_group: int, *server: int) -> None:
        self.wrk = [-wrk_group]  # to kill(2), a negative number is a process group
        self.server = server
        self.server_groups: set[int] = set()
        for pid in server:
            with suppress(ProcessLookupError):
                self.server_groups.add(-os.getpgid(pid))
        self.stopped: list[int] = []
        self.overrun = 0.0  # taken off its next turn, so that the arms get equal time
        self.turns: list[tuple[str, str]] = []

    def resume(self) -> None:
        send(signal.SIGCONT, self.stopped + self.wrk)

    def pause(self, drain: float) -> None:
        send(signal.SIGSTOP, self.wrk)
        self.stopped = self._busy_after(drain) if drain else list(self.server_groups)
        send(signal.SIGSTOP, self.stopped)

    def _busy_after(self, seconds: float) -> list[int]:
        give_up = time.monotonic() + seconds
        while (busy := list(filter(is_running, self.server))) and time.monotonic() < give_up:
            time.sleep(0.0001)
        return busy

    def play(self, turn: float, drain: float) -> None:
        before = counters()
        end = time.monotonic() + turn - self.overrun
        self.resume()
        time.sleep(max(end - time.monotonic(), 0))
        self.pause(drain)
        self.overrun = time.monotonic() - end
        if self.wrk and Path(f"/proc/{-self.wrk[0]}").exists():
            self.turns.append((before, counters()))
        else:
            self.wrk = []  # it has ended, and its pid is anyone's now


def main() -> None:
    turn, drain, *given = map(json.loads, sys.argv[1:])
    arms = [Player(*pids) for pids in given]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with suppress(PermissionError):  # without it, a turn may end a few milliseconds late
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    try:
        # An arm whose wrk has ended keeps its turns, or the other would gain from ending last.
        while any(arm.wrk for arm in arms):
            for arm in arms:
                arm.play(turn, drain)
    finally:
        for arm in arms:
            arm.resume()
    print(json.dumps([arm.turns for arm in arms]))


if __name__ == "__main__":
    main()
