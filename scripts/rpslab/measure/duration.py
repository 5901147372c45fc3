"""How long a schedule should take: for `plan`, the progress line, and the price of a stack."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from rpslab.chapters.round import Setting
from rpslab.measure.load.kinds import generator_for
from rpslab.measure.planning import PlannedExperiment
from rpslab.measure.schedule import cold_arms, schedule, warmup_for
from rpslab.measure.servers.custom import Folder
from rpslab.model.options import Options


@dataclass(frozen=True)
class Overheads:
    """Seconds beyond the load itself."""

    start: float  # to bring up one arm, and undo it
    trial: float  # for each arm in it
    profile: float


# The tests count the round trips. Their length is assumed, as are the remote times below.
START_ROUND_TRIPS, TRIAL_ROUND_TRIPS, ROUND_TRIP_SECONDS = 10, 5, 0.1
LOCAL = Overheads(start=0.7, trial=0.2, profile=1.5)
REMOTE = Overheads(
    start=START_ROUND_TRIPS * ROUND_TRIP_SECONDS + 0.5,
    trial=TRIAL_ROUND_TRIPS * ROUND_TRIP_SECONDS,
    profile=2,
)
SERVICE_SECONDS = 0.8  # to start and stop each one that runs beside a server
NOTEBOOK_SECONDS = 6
UNDECLARED_SECONDS = {"smoke": 40, "quick": 180, "full": 1800}  # it makes its points in code
REBOOT_SECONDS = 45
KERNEL_BUILD_SECONDS = 3600
RIVAL_BUILD_SECONDS = 120  # with its toolchain, on a fresh host; this machine keeps its builds


@dataclass(frozen=True)
class Work:
    """What one server's share of a run takes."""

    loading: float = 0  # seconds for which it needs the client
    apart: float = 0  # seconds for which it does not
    reboots: int = 0

    def __add__(self, other: "Work") -> "Work":
        return Work(
            self.loading + other.loading, self.apart + other.apart, self.reboots + other.reboots
        )

    def seconds(self, servers: int = 1) -> float:
        """Servers take turns with the client, and do the rest side by side."""
        return servers * self.loading + self.apart + self.reboots * REBOOT_SECONDS


def work_of(plans: Sequence[PlannedExperiment], options: Options) -> Work:
    overheads, work = LOCAL if options.target == "local" else REMOTE, Work()
    as_found: frozenset[Setting] = frozenset()
    boots = [as_found]
    for batch in schedule(plans, options.profile):
        for setup, turn, cold in cold_arms(batch):
            generator = generator_for(setup.planned.plan.generator)
            seconds = turn.arms[0].load.duration * generator.length + generator.spare_seconds
            seconds += len(turn.arms) * overheads.trial + turn.profiled * overheads.profile
            starts = [overheads.start + SERVICE_SECONDS * len(arm.server.services) for arm in cold]
            work += Work(seconds + warmup_for(cold, options), sum(starts))
            boots += [arm.boot for arm in cold]
    # From one changed state to another, the way is through the default entry.
    reboots = sum(bool(old) + bool(new) for old, new in pairwise([*boots, as_found]) if old != new)
    arms = [arm for planned in plans if not planned.plan.not_run for arm in planned.arms]
    kernels = {s for arm in arms for s in arm.settings if s.kind == "kernel"}
    rivals = {arm.server for arm in arms if isinstance(arm.server, Folder)}
    builds = len(kernels) * KERNEL_BUILD_SECONDS + len(rivals) * RIVAL_BUILD_SECONDS
    return work + Work(apart=builds * (options.target != "local"), reboots=reboots)
