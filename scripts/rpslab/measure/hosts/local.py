"""This machine, and the network namespaces that the lab makes on it."""

import os
import re
import secrets
from collections.abc import Callable, Sequence
from pathlib import Path

from rpslab.measure.hosts.batching import Batcher, Request
from rpslab.measure.hosts.host import NOBODY, TIMEOUT, Account, Host, Outcome, T, quote
from rpslab.measure.hosts.journal import Journal
from rpslab.measure.hosts.privilege import Privilege


def journal_folder(real_root: bool) -> Path:
    if state := os.environ.get("RPSLAB_STATE"):
        return Path(state).absolute() / ("journal" if real_root else "user-journal")
    if real_root:
        return Path("/var/lib/rpslab/journal")
    state_home = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(state_home) / "rpslab/journal"


class Machine(Host):
    name = "this machine"

    def __init__(self, privilege: Privilege) -> None:
        self.privilege = privilege
        self.journal = Journal(self, str(journal_folder(privilege.is_real_root)))
        if privilege.is_real_root:
            self.person = Account(os.getuid(), os.getgid(), str(Path.home()))
            self.unprivileged = self.person if self.person.uid else NOBODY
        else:  # root in a user namespace is only the user
            self.person = self.unprivileged = Account(0, 0, str(Path.home()))

    def execute(self, script: str, stdin: bytes = b"", timeout: float = TIMEOUT) -> Outcome:
        return self.privilege.execute(script, stdin, timeout)

    def restore_when_we_die(self) -> None:
        """A killed kernel gets no time to clean up, so a watcher outside it does."""
        restore = f"setsid -f sh {quote(self.journal.folder)}/restore.sh"
        watch = f"echo; exec >/dev/null; tail -s 0.5 --pid={os.getpid()} -f /dev/null; {restore}"
        self.run(f"({self.journal.tracked('the watcher', watch)} 2>/dev/null &) | read -r _")


class Namespace(Host):
    """It lasts until the journal's enclosing scope ends."""

    def __init__(self, machine: Machine, name: str) -> None:
        self._machine = machine
        self._batcher = Batcher()
        self.name = name
        self.journal = machine.journal
        self.person, self.unprivileged = machine.person, machine.unprivileged
        # Whatever is still in it is ours: a server's daemonized worker, say.
        remove = f"ip netns pids {name} | xargs -r kill -KILL 2>/dev/null; ip netns delete {name}"
        make = self.journal.recording(f"remove namespace {name}") + f"ip netns add {name}"
        machine.run(make, self._if_present(remove).encode(), doing="make a network namespace")

    @property
    def machine(self) -> Machine:
        return self._machine

    def _if_present(self, script: str) -> str:
        return f"if [ -e /run/netns/{self.name} ]; then {script}; fi"

    def _inside(self, script: str) -> str:
        return f"ip netns exec {self.name} sh -c {quote(script)}"

    def execute(self, script: str, stdin: bytes = b"", timeout: float = TIMEOUT) -> Outcome:
        return self._batcher.send([Request(script, stdin, timeout)], self._enter_once)[0]

    def at_once(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        return self._batcher.at_once(jobs, self._enter_once)

    def _enter_once(self, requests: Sequence[Request]) -> list[Outcome]:
        """Entering the namespace takes longer than most scripts do."""
        if not requests[1:] or any(each.stdin for each in requests):
            return [
                self.machine.execute(f"exec {self._inside(each.script)}", each.stdin, each.timeout)
                for each in requests
            ]
        mark = secrets.token_hex(8)
        ends = f"echo {mark}$?; echo {mark} >&2"
        script = "\n".join(f"(eval {quote(each.script)}); {ends}" for each in requests)
        seconds = sum(each.timeout for each in requests)
        whole = self.machine.execute(f"exec {self._inside(script)}", b"", seconds)
        said = re.findall(rf"(.*?){mark}(\d+)\n", whole.output, re.DOTALL)
        if len(said) < len(requests):
            return [whole] * len(requests)
        pairs = zip(said, whole.errors.split(f"{mark}\n"), strict=False)
        return [Outcome(int(status), output, errors) for (output, status), errors in pairs]

    def entered(self, script: str) -> str:
        return self._if_present(self._inside(script))
