"""An arm brought to life on a fresh testbed."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from rpslab.measure.hosts.host import Job
from rpslab.measure.knobs.boot import BootKnob, boot_once
from rpslab.measure.knobs.in_force import network_in_force
from rpslab.measure.knobs.kinds import boot_settings, knob_for
from rpslab.measure.servers.attached import Attached
from rpslab.measure.servers.running import RunningServer
from rpslab.measure.servers.starting import start_server
from rpslab.measure.targets.base import Endpoint, Target, Testbed
from rpslab.model.arm import Arm
from rpslab.model.setting import Setting, layered
from rpslab.threads import together


@dataclass
class LiveArm:
    arm: Arm
    bed: Testbed
    running: RunningServer
    at_start: dict[str, str] = field(default_factory=dict)
    masked: dict[str, str] = field(default_factory=dict)
    in_force: dict[str, str] = field(default_factory=dict)

    @property
    def clients(self) -> tuple[Endpoint, ...]:
        return self.bed.clients[: self.arm.point.client_hosts or None]

    def read_knobs(self) -> dict[str, str]:
        settings = layered(self.arm.watched, self.arm.settings)
        jobs = [partial(knob_for(each).read, self.bed, self.running) for each in settings]
        values = zip(settings, self.bed.server.host.at_once(jobs), strict=True)
        return {setting.key: value for setting, value in values if value is not None}

    def find_masked(self) -> dict[str, str]:
        settings = self.arm.settings
        jobs = [partial(knob_for(each).masked, self.bed, self.running) for each in settings]
        reasons = zip(settings, self.bed.server.host.at_once(jobs), strict=True)
        return {setting.key: why for setting, why in reasons if why}

    def drift(self, now: dict[str, str]) -> list[str]:
        problems = [
            f"{key} changed from {self.at_start[key]} to {value} during the trial"
            for key, value in now.items()
            if value != self.at_start.get(key, value)
        ]
        for setting in self.arm.settings:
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

    def suit(self, arm: Arm) -> None:
        if (boot := boot_settings(arm.settings)) != self.held:
            self.held = frozenset()
            self.close()
            if boot:
                bed = self.enter_context(self.target.testbed())
                apply_settings(bed, [each for each in arm.settings if each in boot])
                self.held = boot


def _bring_up(bed: Testbed, arm: Arm, port: int) -> LiveArm:
    ours_alone = replace(bed, throwaway=not bed.can.change_the_machine)
    apply = partial(apply_settings, ours_alone, arm.settings)
    if isinstance(arm.server, Attached):
        running = arm.server.under(bed.server, arm.settings, apply)
    else:
        apply()
        running = start_server(
            arm.server, bed.server, port, arm.settings, arm.traffic.scheme, arm.name
        )
    live = LiveArm(arm, bed, running)
    jobs: list[Job] = [live.read_knobs, live.find_masked, partial(network_in_force, bed, running)]
    live.at_start, live.masked, live.in_force = bed.server.host.at_once(jobs)
    bed.reserve_clients()
    return live


@contextmanager
def live_arms(target: Target, arms: Sequence[Arm], port: int) -> Iterator[list[LiveArm]]:
    """They are brought up side by side, and end together."""
    with ExitStack() as stack:
        made = together([partial(stack.enter_context, target.testbed()) for _ in arms])
        beds = list(zip(made, arms, strict=True))
        for bed, arm in beds:  # a build has a scope of the journal to itself
            arm.server.command(bed.server, port, arm.settings)
        yield together([partial(_bring_up, bed, arm, port) for bed, arm in beds])


@contextmanager
def live_arm(target: Target, arm: Arm, port: int) -> Iterator[LiveArm]:
    with target.testbed() as bed:
        yield _bring_up(bed, arm, port)
