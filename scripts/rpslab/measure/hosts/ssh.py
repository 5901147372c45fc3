"""A machine reached through OpenSSH. It needs a shell and coreutils, and no Python."""

import os
import queue
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from rpslab.errors import LabError
from rpslab.measure.hosts.batching import Batcher, Request
from rpslab.measure.hosts.host import NOBODY, TIMEOUT, ConnectionLost, Host, Outcome
from rpslab.measure.hosts.journal import Journal
from rpslab.measure.hosts.ssh_session import Session

JOURNAL = "/var/lib/rpslab/journal"
# An undo script cannot reboot in the middle of a restore, so it leaves this file instead.
REBOOT_WANTED = "/run/rpslab-reboot-wanted"
GRACE_SECONDS = 240
REBOOT_SECONDS = 1200  # bare metal is slow, and a bad entry takes two boots
_BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
T = TypeVar("T")


def grace_seconds() -> int:
    """How long a host waits for a silent controller. The controller waits half as long for it."""
    given = os.environ.get("RPSLAB_DEADMAN_SECONDS", str(GRACE_SECONDS))
    if not given.isdecimal() or int(given) < 6:
        raise LabError(f"RPSLAB_DEADMAN_SECONDS is {given!r}. Give a whole number, at least 6.")
    return int(given)


class _RemoteJournal(Journal):
    machine: "SshHost"

    def restore(self, mark: int = 0) -> list[str]:
        try:
            return self._restore_and_reboot(mark)
        except ConnectionLost:
            return self._restore_and_reboot(mark)  # on a new connection; undoing twice is harmless

    def _restore_and_reboot(self, mark: int) -> list[str]:
        wanted: list[str] = []

        def look() -> list[str]:
            wanted.extend(self.machine.execute(f"ls {REBOOT_WANTED}").output.split())
            return wanted

        try:
            jobs: list[Callable[[], list[str]]] = [partial(super().restore, mark), look]
            return self.machine.at_once(jobs)[0]
        finally:
            if wanted:
                self.machine.reboot()


def _close_all(idle: queue.SimpleQueue[Session]) -> None:
    with suppress(queue.Empty):
        while True:
            idle.get_nowait().close()


class SshHost(Host):
    """Threads may share it: each command in progress has a connection of its own."""

    def __init__(self, destination: str, config: str | None = None) -> None:
        self.name = destination
        self.journal = _RemoteJournal(self, JOURNAL)
        self._config, self._wanted = config, 1
        self._idle: queue.SimpleQueue[Session] = queue.SimpleQueue()
        weakref.finalize(self, _close_all, self._idle)
        first = Session(destination, config)
        self._idle.put(first)
        self.arrived_at = first.arrived_at
        self.person = first.account
        self.unprivileged = self.person if self.person.uid else NOBODY
        self.is_connected = True
        self._batcher = Batcher()

    def execute(self, script: str, stdin: bytes = b"", timeout: float = TIMEOUT) -> Outcome:
        return self._batcher.send([Request(script, stdin, timeout)], self._patiently)[0]

    def at_once(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        return self._batcher.at_once(jobs, self._patiently)

    def attempt(self, script: str, timeout: float = TIMEOUT) -> Outcome:
        """Like execute, but it does not wait for a host that is away."""
        return self._round_trip([Request(script, b"", timeout)], patience=0)[0]

    def _patiently(self, requests: Sequence[Request]) -> list[Outcome]:
        # Once it has stayed away, each further step of a clean-up need not wait for it again.
        return self._round_trip(requests, grace_seconds() / 2 if self.is_connected else 0)

    def _round_trip(self, requests: Sequence[Request], patience: float) -> list[Outcome]:
        session = self._session(patience)
        try:
            outcomes = session.round_trip(requests)
        except BaseException:
            session.close()
            self.disconnect()  # the others have probably gone the same way
            raise
        self._idle.put(session)
        return outcomes

    def keep_journal_for(self, user: str) -> None:
        """A client that several runs share keeps a journal for each."""
        self.journal = _RemoteJournal(self, f"{JOURNAL}-{user}")

    def connect(self, count: int) -> None:
        """Have this many connections ready, so that a login delays nothing that is timed."""
        self._wanted = count
        with suppress(LabError):
            for _ in range(count - self._idle.qsize()):
                self._idle.put(Session(self.name, self._config))

    def disconnect(self) -> None:
        _close_all(self._idle)

    def _session(self, patience: float) -> Session:
        with suppress(queue.Empty):
            while not (session := self._idle.get_nowait()).is_open:
                session.close()
            return session
        give_up = time.monotonic() + patience
        while True:
            try:
                session = Session(self.name, self._config)
            except LabError:  # even a refusal: a host that is booting refuses logins
                if time.monotonic() >= give_up:
                    self.is_connected &= not patience
                    raise
                time.sleep(2)
            else:
                self.is_connected = True
                return session

    def reboot(self) -> None:
        """Return once the host has a new boot id and has finished starting."""
        before = self.run(_BOOT_ID)
        with suppress(ConnectionLost):
            self.run("systemctl reboot", doing="reboot")
        give_up = time.monotonic() + REBOOT_SECONDS
        while time.monotonic() < give_up:
            time.sleep(2)
            self.disconnect()
            with suppress(LabError):
                if self.attempt(_BOOT_ID).output not in ("", before):
                    self.attempt("systemctl is-system-running --wait", timeout=300)
                    self.disconnect()  # the heartbeat may have left one from the last boot
                    self.connect(self._wanted)
                    return
        self.is_connected = False
        raise LabError(
            f"{self.name} has not come back {REBOOT_SECONDS // 60} minutes after a reboot. Reset "
            "it: its default boot entry is untouched. Then run `scripts/lab restore`."
        )
