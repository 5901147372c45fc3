"""This machine, and the network namespaces that the lab makes on it."""

import os
from pathlib import Path

from rpslab.measure.hosts.host import NOBODY, TIMEOUT, Account, Host, Outcome, quote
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
        self.name = name
        self.journal = machine.journal
        self.person, self.unprivileged = machine.person, machine.unprivileged
        # Whatever is still in it is ours: a server's daemonized worker, say.
        remove = f"ip netns pids {name} | xargs -r kill -KILL 2>/dev/null; ip netns delete {name}"
        self.journal.record(f"remove namespace {name}", self._if_present(remove))
        machine.run(f"ip netns add {name}", doing="make a network namespace")

    @property
    def machine(self) -> Machine:
        return self._machine

    def _if_present(self, script: str) -> str:
        return f"if [ -e /run/netns/{self.name} ]; then {script}; fi"

    def _inside(self, script: str) -> str:
        return f"ip netns exec {self.name} sh -c {quote(script)}"

    def execute(self, script: str, stdin: bytes = b"", timeout: float = TIMEOUT) -> Outcome:
        return self.machine.execute(f"exec {self._inside(script)}", stdin, timeout)

    def entered(self, script: str) -> str:
        return self._if_present(self._inside(script))
