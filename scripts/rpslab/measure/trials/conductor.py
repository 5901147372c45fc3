"""Lets one arm of a duet run at a time. It runs as a program of its own, with only the stdlib.

Usage: conductor.py TURN DRAIN ARM ARM. The first two are seconds. An ARM is a JSON list: the
file of its load's tally (see watch.c), the process group of that stopped load, then its server's
pids. It prints JSON: for each of each arm's turns, the kernel's counters before and after it, and
the replies that came in it.
"""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

LONGEST_CALL_SECONDS = 0.01


def send(what: signal.Signals, targets: list[int]) -> None:
    for target in targets:
        with suppress(ProcessLookupError):
            os.kill(target, what)


def counters() -> str:
    return f"{time.monotonic()}\n{Path('/proc/stat').read_text()}"


def is_running(pid: int) -> bool:
    with suppress(OSError):  # a thread may end as we look
        stats = ((task / "stat").read_bytes() for task in Path(f"/proc/{pid}/task").iterdir())
        return any(stat.rpartition(b") ")[2].startswith(b"R") for stat in stats)
    return False


def running_after(seconds: float, pids: Sequence[int]) -> list[int]:
    """Waits that long at most for the processes to stop or sleep. Returns those that have not."""
    give_up = time.monotonic() + seconds
    while (busy := list(filter(is_running, pids))) and time.monotonic() < give_up:
        time.sleep(0.00005)
    return busy


def members(group: int) -> Iterator[int]:
    for pid in (int(folder.name) for folder in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):
            if os.getpgid(pid) == group:
                yield pid


class Player:
    def __init__(self, tally: str, wrk_group: int, *server: int) -> None:
        self.tally = os.open(tally, os.O_RDONLY)
        self.wrk = [-wrk_group]  # to kill(2), a negative number is a process group
        self.wrk_pids: list[int] = []
        self.server = server
        self.server_groups: set[int] = set()
        for pid in server:
            with suppress(ProcessLookupError):
                self.server_groups.add(-os.getpgid(pid))
        self.stopped: list[int] = []
        self.overrun = 0.0  # taken off its next turn, so that the arms get equal time
        self.tallies = [0]  # after each turn that its wrk has lived through

    def resume(self) -> None:
        send(signal.SIGCONT, self.stopped + self.wrk)

    def pause(self, drain: float) -> None:
        if drain:
            send(signal.SIGSTOP, self.wrk)
        self.stopped = running_after(drain, self.server) if drain else list(self.server_groups)
        send(signal.SIGSTOP, self.stopped)
        # It stops only once its system call returns, and one call to io_uring can take over a
        # millisecond. That time must come out of its own turn.
        running_after(LONGEST_CALL_SECONDS, self.server)
        send(signal.SIGSTOP, self.wrk)  # last, so that the server's next turn begins with work
        # The signal goes to its main thread, and the others send on until that one gets a CPU.
        running_after(LONGEST_CALL_SECONDS, self.wrk_pids)

    def play(self, turn: float, drain: float) -> str:
        """Returns the counters at the start. It reads them once the arm runs, so no CPU waits."""
        end = time.monotonic() + turn - self.overrun
        self.resume()
        at_start = counters()
        time.sleep(max(end - time.monotonic(), 0))
        if not (self.wrk and Path(f"/proc/{-self.wrk[0]}").exists()):
            self.wrk, self.wrk_pids = [], []  # it has ended, and its pids are anyone's now
        else:
            if not self.tallies[-1]:  # it may still have been starting
                self.wrk_pids = list(members(-self.wrk[0]))
            self.tallies.append(sum(memoryview(os.pread(self.tally, 4096, 0)).cast("q")))
        self.pause(drain)
        self.overrun = time.monotonic() - end
        return at_start

    def turns(self, spans: list[tuple[str, str]]) -> list[tuple[str, str, int]]:
        counts = (new - old for old, new in pairwise(self.tallies))
        return [(*span, count) for span, count in zip(spans, counts, strict=False)]


def main() -> None:
    turn, drain, *given = map(json.loads, sys.argv[1:])
    arms = [Player(*arm) for arm in given]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with suppress(PermissionError):  # without it, a turn may end a few milliseconds late
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    starts: list[str] = []
    try:
        # An arm whose wrk has ended keeps its turns, or the other would gain from ending last.
        while any(arm.wrk for arm in arms):
            starts += [arm.play(turn, drain) for arm in arms]
    finally:
        for arm in arms:
            arm.resume()
    spans = list(pairwise([*starts, counters()]))
    print(json.dumps([arm.turns(spans[n :: len(arms)]) for n, arm in enumerate(arms)]))


if __name__ == "__main__":
    main()
