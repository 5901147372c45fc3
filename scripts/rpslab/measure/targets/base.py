"""What every target provides."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field

from rpslab.measure.hosts.host import Host
from rpslab.model.abilities import Abilities
from rpslab.model.setting import Setting


@dataclass(frozen=True)
class Endpoint:
    """The server's or a client's end of a testbed."""

    host: Host
    cpus: tuple[int, ...]
    nic: str
    address: str
    work: str  # a folder that anyone can read, removed when the session ends

    @property
    def cpu_list(self) -> str:
        return ",".join(map(str, self.cpus))

    def scratch(self, stem: str) -> str:
        return f"{self.work}/{stem}-{secrets.token_hex(3)}"


@dataclass(frozen=True)
class Testbed:
    server: Endpoint
    clients: tuple[Endpoint, ...]
    can: Abilities
    # Call it before sending load. Clients that other runs share are then ours until the bed's end.
    reserve_clients: Callable[[], None] = lambda: None
    replaced: dict[str, str] = field(default_factory=dict, compare=False)  # old values, by knob
    # Shell that loads a copy of this host's firewall. None if it could not be copied.
    host_rules: str | None = field(default="", repr=False)
    throwaway: bool = False  # it goes whole, with what is set in it, so nothing needs an undo

    __test__ = False  # not for pytest, despite its name


class Target(ABC):
    name: str
    can: Abilities
    start_from = ""  # `host` or `articles`, where the lab makes the server's network itself
    stock: tuple[Setting, ...] = ()  # what is added to the host as found, to make the stock arm
    notes: tuple[str, ...] = ()  # what this testbed cannot do, and what that costs
    no_claim = ""  # why it cannot support a verdict at all
    private: tuple[str, ...] = ()  # host names and the like, to keep out of stored files
    work = ""

    @property
    @abstractmethod
    def machines(self) -> list[Host]:
        """The hosts that keep a journal, the server's first."""

    @abstractmethod
    def testbed(self) -> AbstractContextManager[Testbed]:
        """A fresh testbed, inside a session. All that is journalled in it is undone at its end."""

    @abstractmethod
    def guard(self, machine: Host) -> AbstractContextManager[object]:
        """See that the machine's journal, just begun, is restored even if this process dies."""

    @contextmanager
    def session(self) -> Iterator[None]:
        """One measuring call. It leaves nothing behind, however it ends."""
        self.work = f"/var/tmp/rpslab-work-{secrets.token_hex(4)}"  # /tmp may not outlast a reboot
        with ExitStack() as stack:
            for machine in self.machines:
                machine.journal.begin()
                stack.callback(machine.journal.restore)
                stack.enter_context(self.guard(machine))
                machine.journal.record("remove the working folder", f"rm -rf {self.work}", True)
                machine.run(f"mkdir -m 755 {self.work}")
            yield

    def restore(self) -> list[str]:
        """Undo whatever a dead run left, and say what that was."""
        return [what for machine in self.machines for what in machine.journal.restore()]
