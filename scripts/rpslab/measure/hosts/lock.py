"""One measurement at a time on this machine.

A lock is a bound abstract socket: it holds across users, and the kernel frees it when its
holder dies.
"""

import hashlib
import os
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rpslab.errors import LabError

_HELD_FOR_US = "RPSLAB_RUN_LOCK"


class Measuring(LabError):
    """Another run has this machine."""


def _address(name: str) -> str:
    state = os.environ.get("RPSLAB_STATE", "")
    return f"\0rpslab-{name}-{hashlib.sha256(state.encode()).hexdigest()[:8]}"


def _holder(name: str) -> int | None:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if probe.connect_ex(_address(name)):
            return None
        credentials = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("3i", credentials)[0])


@contextmanager
def _holding(name: str, patience: float) -> Iterator[None]:
    deadline = time.monotonic() + patience
    with socket.socket(socket.AF_UNIX) as lock:
        while True:
            try:
                lock.bind(_address(name))
                break
            except OSError:
                if time.monotonic() >= deadline:
                    raise Measuring(
                        f"Another run (process {_holder(name) or 'unknown'}) is measuring on this "
                        "machine, and two would spoil each other. Wait for it, or stop it."
                    ) from None
                time.sleep(0.05)
        lock.listen(socket.SOMAXCONN)
        yield


@contextmanager
def run_lock() -> Iterator[None]:
    """Held for a whole run. The holder's descendants, such as notebook kernels, share it."""
    if os.environ.get(_HELD_FOR_US, "") == str(_holder("run")):
        yield
        return
    with _holding("run", patience=0):
        os.environ[_HELD_FOR_US] = str(os.getpid())
        try:
            yield
        finally:
            del os.environ[_HELD_FOR_US]


@contextmanager
def journal_lock() -> Iterator[None]:
    """Held while the journal is in use. It waits for a killed run's kernel to notice and exit."""
    with run_lock(), _holding("journal", patience=10):
        yield
