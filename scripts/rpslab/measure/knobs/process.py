"""Knobs that are part of how the server is built or started, and that end with it."""

from rpslab.measure.hosts.host import quote
from rpslab.measure.knobs.base import Check, Knob, Scope, installed, needs_two_cpus
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.jsond import Jsond
from rpslab.measure.servers.running import POLICIES, RunningServer, allowing, under_policy
from rpslab.measure.targets.base import Testbed
from rpslab.model.abilities import Abilities


class ProcessKnob(Knob):
    @property
    def scope(self) -> Scope:
        return "process"

    def apply(self, bed: Testbed) -> None:
        """Nothing to do yet: the server is started with it."""

    def read(self, bed: Testbed, running: RunningServer | None = None) -> str | None:
        return None


class _JsondKnob(ProcessKnob):
    def bar(self, can: Abilities, server: Server) -> str:
        return "" if isinstance(server, Jsond) else "only the lab's own jsond has that setting"

    def probe(self, bed: Testbed, server: Server) -> str:
        if isinstance(server, Jsond):
            return server.refusal(bed.server, self.setting)
        return self.bar(bed.can, server)


class ServerFlag(_JsondKnob):
    names = r"[a-z][a-z-]*"

    @property
    def needs_long_trials(self) -> bool:
        return self.value == "fifo"  # as for Scheduler

    @property
    def gains_from_pauses(self) -> bool:
        # A server that polls a veth takes over work from the client's CPU, and keeps it for as
        # long as packets come. Each pause would hand that work back.
        polls = self.name.endswith("busy-poll") and self.value not in ("0", "off")
        return polls or super().gains_from_pauses

    def pointless(self, bed: Testbed) -> str:
        return needs_two_cpus(bed) if self.name in ("workers", "pin", "steer") else ""

    def read(self, bed: Testbed, running: RunningServer | None = None) -> str | None:
        return running.flags.get(self.name) if running else None

    def holds(self, bed: Testbed, read: str) -> bool:
        return read == Jsond.flag_value(bed.server, self.setting)

    def by_hand(self) -> str:
        value = '"$(nproc)"' if self.value == "all" else quote(self.value)
        return f"--{self.name} {value}"


class BuildFlag(_JsondKnob):
    names = r"[A-Z_]+"

    def by_hand(self) -> str:
        return f"{self.name}={quote(self.value)}"


class CommandOption(ProcessKnob):
    """It fills {NAME} in the command of the user's own server, or of a service."""

    names = r"[A-Za-z_][\w-]*"

    def by_hand(self) -> str:
        return f"# Start the server with {quote(self.value)} for {{{self.name}}}"


class Scheduler(ProcessKnob):
    values = tuple(POLICIES)

    @property
    def needs_long_trials(self) -> bool:
        return self.value == "fifo"  # the kernel throttles it at the end of each second

    def checks(self) -> list[Check]:
        allowed = allowing(self.value) + under_policy(self.value, "true")
        return [installed("chrt"), (allowed, "this account or its cgroup may not use that policy")]

    def read(self, bed: Testbed, running: RunningServer | None = None) -> str | None:
        return running.policy() if running else "other"

    def by_hand(self) -> str:
        return under_policy(self.value, "YOUR_SERVER")
