"""A host: something that runs a shell script as root."""

import io
import shlex
import tarfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from rpslab.errors import LabError
from rpslab.measure.hosts.journal import Journal

TIMEOUT = 60.0
T = TypeVar("T")
Job = Callable[[], Any]


def quote(word: object) -> str:
    return shlex.quote(str(word))


def tail(text: str, lines: int = 12) -> str:
    return "\n".join(f"  {line[:300]}" for line in text.strip().splitlines()[-lines:])


class ConnectionLost(LabError):
    """The host stopped answering. It costs the set-up in progress, not the run."""


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    errors: str


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int
    home: str

    def wrap(self, script: str) -> str:
        """A command that gives up root for this account, then runs the script."""
        groups = "--clear-groups" if self == NOBODY else "--init-groups"
        drop = f"setpriv --reuid {self.uid} --regid {self.gid} {groups} " if self.uid else ""
        return f"{drop}env HOME={quote(self.home)} sh -c {quote(script)}"


NOBODY = Account(65534, 65534, "/nonexistent")


class Host(ABC):
    name: str
    journal: Journal
    # The person's own account runs their servers, which need their toolchains and files.
    person: Account
    # Ours (jsond, its build, wrk) need nothing, so they never run as root.
    unprivileged: Account

    @abstractmethod
    def execute(self, script: str, stdin: bytes = b"", timeout: float = TIMEOUT) -> Outcome:
        """Run a POSIX shell script as root, with the sbin folders on its PATH."""

    @property
    def machine(self) -> "Host":
        """The host that keeps this one's journal and its builds."""
        return self

    def at_once(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run jobs that do not depend on each other. A remote host gets all their first commands
        in one round trip, in order, then all their second ones."""
        return [job() for job in jobs]

    def entered(self, script: str) -> str:
        """The script as the machine that keeps this host's journal would have to run it."""
        return script

    def run(
        self, script: str, stdin: bytes = b"", timeout: float = TIMEOUT, doing: str = ""
    ) -> str:
        outcome = self.execute(script, stdin, timeout)
        if outcome.status:
            what = doing or f"run `{script.strip().splitlines()[0][:80]}`"
            said = tail(outcome.errors or outcome.output) or f"  exit status {outcome.status}"
            raise LabError(f"Could not {what} on {self.name}:\n{said}")
        return outcome.output

    def succeeds(self, script: str) -> bool:
        return self.execute(script).status == 0

    def has(self, program: str) -> bool:
        return self.succeeds(f"command -v {quote(program)}")

    def read(self, path: str) -> str:
        return self.run(f"cat {quote(path)}")

    def write(self, path: str, text: str, owner: Account | None = None) -> None:
        """With an owner, the file is for that account's eyes only."""
        script = f"cat > {quote(path)}"
        if owner:
            script = f"umask 077 && {script} && chown {owner.uid} {quote(path)}"
        self.run(script, text.encode(), doing=f"write {path}")

    def upload(self, root: Path, files: list[Path], folder: str, owner: Account) -> None:
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            for file in files:
                tar.add(file, file.relative_to(root).as_posix(), recursive=False)
        unpack = f"mkdir -p {quote(folder)} && tar -xmf - --no-same-owner -C {quote(folder)}"
        self.run(owner.wrap(f"umask 022; {unpack}"), archive.getvalue(), 600, f"upload {root.name}")
