"""What all knobs share. Most kinds are a few lines of shell, which the lab runs on a host,
prints on a chapter's page and writes into an export."""

from functools import partial
from typing import Literal

from rpslab.measure.hosts.host import Job, quote
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.running import RunningServer
from rpslab.measure.targets.base import Endpoint, Testbed
from rpslab.model.abilities import Abilities
from rpslab.model.setting import Setting

Scope = Literal["process", "namespace", "host", "boot"]
Check = tuple[str, str]  # shell that must succeed, and the reason to give when it does not

# Network settings take real root, and refuse a user namespace only when written.
REAL_ROOT: Check = (
    "grep -q '^ *0  *0  *4294967295' /proc/self/uid_map",
    "a user namespace may not write it; run the lab with sudo",
)


def installed(program: str) -> Check:
    return f"command -v {program}", f"{program} is not installed"


def with_variables(endpoint: Endpoint, script: str, value: str = "") -> str:
    """The script, with the variables that every knob's shell may use."""
    cpus = " ".join(map(str, endpoint.cpus))
    return f"IF={quote(endpoint.nic)} CPUS={quote(cpus)} value={quote(value)}\nset -e\n{script}"


class Knob:
    names = ""  # a pattern: names end up in scripts and paths, so allow only what is needed
    risky = False  # weakens security or can cut off a host, whatever its round says
    persists = False  # outlasts a reboot
    values: tuple[str, ...] = ()  # the only ones that make sense, if there is such a list
    stock_only = ""  # a value that only builds the local target's stock arm

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.name, self.value = setting.name, setting.value

    @property
    def scope(self) -> Scope:
        return "host"

    @property
    def needs_long_trials(self) -> bool:
        """Whether its cost shows only after most of a second of load."""
        return False

    @property
    def gains_from_pauses(self) -> bool:
        """Whether a duet would flatter an arm that has it."""
        return self.needs_long_trials

    def checks(self) -> list[Check]:
        return []

    def reader(self) -> str:
        """Shell that prints the current value."""
        raise NotImplementedError

    def writer(self) -> str:
        """Shell that sets $value."""
        raise NotImplementedError

    def saver(self) -> str:
        """Shell that prints all that `restorer` needs, where the value alone is not enough."""
        return self.reader()

    def restorer(self) -> str:
        """Shell that puts back what `saver` printed, given as $value."""
        return self.writer()

    def by_hand(self) -> str:
        """What a person would type."""
        writer = self.writer()
        if "$value" in (plain := writer.replace('"$value"', quote(self.value))):
            return f"value={quote(self.value)}\n{writer}"
        return plain

    def bar(self, can: Abilities, server: Server) -> str:
        """Why the knob cannot be set, as far as that shows without a host; else nothing."""
        if self.values and self.value not in self.values:
            return f"its value must be one of {', '.join(self.values)}"
        if self.stock_only and self.value == self.stock_only and can.change_the_machine:
            return "it is only for the local target's untuned baseline"
        if self.scope in ("host", "boot") and not can.change_the_machine:
            does = "needs a reboot" if self.scope == "boot" else "would change the whole machine"
            return f"it {does}, which the local target never does"
        return ""

    def probe(self, bed: Testbed, server: Server) -> str:
        """Why the knob cannot be set here; empty if it can."""
        if barred := self.bar(bed.can, server):
            return barred
        for script, reason in self.checks():
            if not bed.server.host.succeeds(with_variables(bed.server, script, self.value)):
                return reason
        return ""

    def pointless(self, bed: Testbed) -> str:
        """Why changing the knob has nothing to show on this testbed; empty if it may."""
        return ""

    def read(self, bed: Testbed, running: RunningServer | None = None) -> str | None:
        """The current value, or None where there is nothing to read it from."""
        script = with_variables(bed.server, self.reader())
        return " ".join(bed.server.host.run(script, doing=f"read {self.setting.key}").split())

    def holds(self, bed: Testbed, read: str) -> bool:
        return read == " ".join(self.value.split())

    def masks(self) -> list[Check]:
        """Shell that succeeds if something else keeps the knob from taking effect, and what."""
        return []

    def masked(self, bed: Testbed, running: RunningServer) -> str:
        """Why the knob, though set, is not in force for this server; empty if it is."""
        tests = [f"if {test}; then echo {quote(why)}; fi" for test, why in self.masks()]
        script = with_variables(bed.server, "\n".join([f"PORT={running.port}", *tests]), self.value)
        return bed.server.host.execute(script).output.partition("\n")[0] if tests else ""

    def apply(self, bed: Testbed) -> None:
        """Journal the old value, then write the new one. The testbed's end undoes it."""
        endpoint, host = bed.server, bed.server.host
        write = with_variables(endpoint, self.writer(), self.value)
        save = partial(
            host.run, with_variables(endpoint, self.saver()), doing=f"read {self.setting.key}"
        )
        jobs: list[Job] = [partial(self.read, bed), save]
        now, *saved = host.at_once(jobs[: 1 if bed.throwaway else 2])
        if self.holds(bed, now or ""):
            return
        bed.replaced.setdefault(self.setting.key, now or "")
        undo = ""
        if saved:
            undo = host.entered(with_variables(endpoint, self.restorer(), saved[0].rstrip("\n")))
            what = f"put back {self.setting.key} on {host.name}"
            write = host.journal.recording(what, self.persists) + write
        host.run(write, undo.encode(), doing=f"set {self.setting}")


def needs_two_cpus(bed: Testbed) -> str:
    return "" if len(bed.server.cpus) > 1 else "the server has one CPU here, and this needs two"
