"""How long a schedule should take: for `plan`, the progress line, and the price of a stack."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from rpslab.measure.knobs.kinds import boot_settings
from rpslab.measure.load.kinds import generator_for
from rpslab.measure.planning import PlannedExperiment
from rpslab.measure.schedule import Batch, cold_arms, schedule, warmup_for
from rpslab.measure.servers.custom import Folder
from rpslab.model.options import Options
from rpslab.model.setting import Setting

SERVICE_SECONDS = 0.8  # to start and stop each one that runs beside a server
PATH_SECONDS = 0.2  # to open and close one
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


def batch_work(batch: Batch, options: Options) -> Work:
    can, work = options.can, Work()
    for setup, trial, cold in cold_arms(batch):
        generator, each = (
            generator_for(setup.planned.plan.generator),
            [a.traffic for a in trial.arms],
        )
        seconds = max(traffic.duration + generator.spare_seconds(traffic) for traffic in each)
        seconds += warmup_for(setup, cold, options) + trial.profiled * can.perf_seconds
        seconds += sum(can.trial_seconds + traffic.has_path * PATH_SECONDS for traffic in each)
        services = sum(len(arm.server.services) for arm in cold)
        work += Work(seconds, len(cold) * can.start_seconds + services * SERVICE_SECONDS)
    return work


def work_of(plans: Sequence[PlannedExperiment], options: Options) -> Work:
    can, batches = options.can, schedule(plans, options.profile)
    work = sum((batch_work(batch, options) for batch in batches), Work())
    as_found: frozenset[Setting] = frozenset()
    started = (arm for batch in batches for *_, cold in cold_arms(batch) for arm in cold)
    boots = [as_found, *(boot_settings(arm.settings) for arm in started)]
    # From one changed state to another, the way is through the default entry.
    reboots = sum(bool(old) + bool(new) for old, new in pairwise([*boots, as_found]) if old != new)
    arms = [arm for planned in plans if not planned.plan.not_run for arm in planned.arms]
    kernels = {s for arm in arms for s in arm.settings if s.kind == "kernel"}
    rivals = {arm.server for arm in arms if isinstance(arm.server, Folder)}
    builds = len(kernels) * KERNEL_BUILD_SECONDS + len(rivals) * RIVAL_BUILD_SECONDS
    return work + Work(apart=0 if can.on_this_machine else builds, reboots=reboots)
