"""An arm brought to life on a fresh testbed."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial

from rpslab.chapters.round import Point, Setting, Traffic, layered
from rpslab.measure.hosts.host import Job
from rpslab.measure.knobs.boot import BootKnob, boot_once
from rpslab.measure.knobs.in_force import network_in_force
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.path.netem import prepare_path
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.running import RunningServer
from rpslab.measure.servers.starting import start_server
from rpslab.measure.targets.base import Endpoint, Target, Testbed
from rpslab.threads import together


@dataclass(frozen=True)
class Arm:
    name: str  # a or b, in a comparison
    server: Server
    settings: Sequence[Setting]
    load: Traffic = field(default_factory=Traffic)
    point: Point = field(default_factory=Point)  # in a sweep
    watched: Sequence[Setting] = ()  # knobs that only the other arm sets; they are read here too
    twin: bool = False  # the other arm is the same, and this one still gets a server of its own

    short: bool = False  # its load is one of the many short trials of an interleaved set-up

    @property
    def boot(self) -> frozenset[Setting]:
        return frozenset(each for each in self.settings if knob_for(each).scope == "boot")

    @property
    def instance(self) -> tuple[Server, frozenset[Setting], bool]:
        """Arms that agree in this can be played by one running server."""
        return self.server, frozenset(self.settings), self.twin


@dataclass
class LiveArm:
    spec: Arm
    bed: Testbed
    running: RunningServer
    at_start: dict[str, str] = field(default_factory=dict)
    masked: dict[str, str] = field(default_factory=dict)
    in_force: dict[str, str] = field(default_factory=dict)

    @property
    def clients(self) -> tuple[Endpoint, ...]:
        return self.bed.clients[: self.spec.point.client_hosts or None]

    def read_knobs(self) -> dict[str, str]:
        settings = layered(self.spec.watched, self.spec.settings)
        jobs = [partial(knob_for(each).read, self.bed, self.running) for each in settings]
        values = zip(settings, self.bed.server.host.at_once(jobs), strict=True)
        return {setting.key: value for setting, value in values if value is not None}

    def find_masked(self) -> dict[str, str]:
        settings = self.spec.settings
        jobs = [partial(knob_for(each).masked, self.bed, self.running) for each in settings]
        reasons = zip(settings, self.bed.server.host.at_once(jobs), strict=True)
        return {setting.key: why for setting, why in reasons if why}

    def drift(self, now: dict[str, str]) -> list[str]:
        problems = [
            f"{key} changed from {self.at_start[key]} to {value} during the trial"
            for key, value in now.items()
            if value != self.at_start.get(key, value)
        ]
        for setting in self.spec.settings:
            read = self.at_start.get(setting.key)
            if read is not None and not knob_for(setting).holds(self.bed, read):
                problems.append(f"{setting.key} reads {read}, not {setting.value}")
        return problems


def apply_settings(bed: Testbed, settings: Sequence[Setting]) -> None:
    knobs = [knob_for(setting) for setting in settings]
    # These go first and together: a reboot would wipe the others.
    boot_once(bed, [knob for knob in knobs if isinstance(knob, BootKnob)])
    others = [knob for knob in knobs if not isinstance(knob, BootKnob)]
    bed.server.host.at_once([partial(knob.apply, bed) for knob in others])


class HeldBoot(ExitStack):
    """Keeps the server booted as the last arm needed it, until one needs it otherwise."""

    def __init__(self, target: Target) -> None:
        super().__init__()
        self.target = target
        self.held: frozenset[Setting] = frozenset()

    def suit(self, spec: Arm) -> None:
        if spec.boot != self.held:
            self.held = frozenset()
            self.close()
            if spec.boot:
                bed = self.enter_context(self.target.testbed())
                apply_settings(bed, [each for each in spec.settings if each in spec.boot])
                self.held = spec.boot


def _bring_up(bed: Testbed, spec: Arm, port: int) -> LiveArm:
    apply_settings(bed, spec.settings)
    running = start_server(spec.server, bed.server, port, spec.settings, spec.load.scheme)
    arm = LiveArm(spec, bed, running)
    jobs: list[Job] = [arm.read_knobs, arm.find_masked, partial(network_in_force, bed, running)]
    arm.at_start, arm.masked, arm.in_force = bed.server.host.at_once(jobs)
    bed.reserve_clients()
    prepare_path(bed, spec.load, port)
    return arm


@contextmanager
def live_arms(target: Target, specs: Sequence[Arm], port: int) -> Iterator[list[LiveArm]]:
    """They are brought up side by side, and end together."""
    with ExitStack() as stack:
        beds = [(stack.enter_context(target.testbed()), spec) for spec in specs]
        for bed, spec in beds:  # a build has a scope of the journal to itself
            spec.server.command(bed.server, port, spec.settings)
        yield together([partial(_bring_up, bed, spec, port) for bed, spec in beds])


@contextmanager
def live_arm(target: Target, spec: Arm, port: int) -> Iterator[LiveArm]:
    with target.testbed() as bed:
        yield _bring_up(bed, spec, port)
