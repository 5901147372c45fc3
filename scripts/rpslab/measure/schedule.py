"""Which trials are run in which order. The loop plays this list, and duration.py prices it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rpslab.measure.knobs.kinds import boot_settings
from rpslab.measure.planning import PlannedExperiment
from rpslab.model.arm import Arm
from rpslab.model.options import Options

SHORT_SECONDS = 0.4
SOLO_EVERY = 3  # of the shared set-ups; `full` runs the arms alone in all of them


@dataclass(frozen=True)
class PlannedTrial:
    """Of an arm alone, of two as a duet, or of several side by side."""

    arms: Sequence[Arm]
    profiled: bool = False
    folders: Sequence[str] = ()  # of each arm's set-up, where several set-ups share the trial


@dataclass(frozen=True)
class PlannedSetup:
    """The trials that are stored in one folder."""

    planned: PlannedExperiment
    name: str
    trials: Sequence[PlannedTrial]

    @property
    def folder(self) -> str:
        return f"{self.planned.folder}/{self.name}"


Batch = list[PlannedSetup]  # they start from nothing, and share the arms that they bring up


def schedule(plans: Sequence[PlannedExperiment], profile: str) -> list[Batch]:
    alone: list[Batch] = []
    shared: dict[tuple[int, str], Batch] = defaultdict(list)
    waiting = _waiting_groups(plans)
    for planned in (each for each in plans if not each.plan.not_run):
        design, method = planned.experiment.design, planned.plan.method
        setups = [_setup(planned, n, profile) for n in range(1, planned.plan.setups + 1)]
        if (
            planned.folder in waiting
        ):  # it has no solo trials or profile: those are of a busy server
            for n, setup in enumerate(setups, 1):
                shared[n, waiting[planned.folder]].append(setup)
            continue
        if method == "duet" and design.shares:
            for n, setup in enumerate(setups, 1):
                again = design.solo and (profile == "full" or n % SOLO_EVERY == 1)
                shared[n, design.shares] += [setup, *(_solos(planned, n) if again else ())]
            continue
        if method == "sweep" and design.shares:
            shared |= {(n, planned.folder): [setup] for n, setup in enumerate(setups, 1)}
            continue
        thorough = profile == "full" and len(planned.arms) == 2 and not design.passes
        extras = list(_solos(planned)) if method != "sweep" and (design.solo or thorough) else []
        if method == "duet" and design.flame_graphs:
            # Twice as long, so that each arm gets as many samples as it would alone.
            arms = [arm.lasting(max(2 * arm.traffic.duration, 2)) for arm in _pair(planned, 0)]
            extras.append(PlannedSetup(planned, "profile", [PlannedTrial(arms, profiled=True)]))
        if planned.arms_stay_up and not planned.plan.side_by_side:
            # These are no repeats, so the last one's servers will do.
            alone += [*([setup] for setup in setups[:-1]), [setups[-1], *extras]]
        else:
            alone += [[setup] for setup in setups + extras]
    # Set-up by set-up, so that a slow minute on the machine hits no one server.
    batches = alone + [shared[key] for key in sorted(shared, key=lambda key: key[0])]
    # By boot state, for the fewest reboots: as found, then both ways, then changed throughout.
    return sorted(batches, key=_booted)


def _waiting_groups(plans: Sequence[PlannedExperiment]) -> dict[str, str]:
    """For each experiment that mostly waits, the first of those that it runs beside."""
    groups: dict[str, str] = {}
    first, used = None, 0.0
    for planned in (each for each in plans if each.plan.side_by_side and not each.plan.not_run):
        share = len(planned.arms) / planned.plan.side_by_side  # of what the machine can carry
        if not first or used + share > 1 or planned.plan.generator != first.plan.generator:
            first, used = planned, 0
        groups[planned.folder], used = first.folder, used + share
    return groups


def _as_one(batch: Batch) -> PlannedTrial:
    """Set-ups that wait side by side. Each arm gets a server of its own."""
    owned = [(s.folder, arm) for s in batch for trial in s.trials for arm in trial.arms]
    arms = [replace(arm, copy=n) for n, (_, arm) in enumerate(owned)]
    return PlannedTrial(arms, folders=[folder for folder, _ in owned])


def _booted(batch: Batch) -> tuple[bool, bool]:
    changed = [bool(boot_settings(arm.settings)) for arm in batch[0].planned.arms]
    return any(changed), all(changed)


def _pair(planned: PlannedExperiment, index: int) -> list[Arm]:
    a, b = planned.arms[2 * index : 2 * index + 2]
    copy = int(a.instance == b.instance)
    return [replace(a, watched=b.settings), replace(b, watched=a.settings, copy=copy)]


def _setup(planned: PlannedExperiment, number: int, profile: str) -> PlannedSetup:
    """Each pass goes the other way from the last, so that going first favours no arm."""
    method, name = planned.plan.method, f"setup-{number:02d}"
    at_once = planned.plan.side_by_side or 1
    if method == "sweep":
        arms = [replace(arm, copy=n * (at_once > 1)) for n, arm in enumerate(planned.arms)]
        order, trials = arms[:: 1 if number % 2 else -1], math.ceil(len(arms) / at_once)
        return PlannedSetup(planned, name, [PlannedTrial(order[n::trials]) for n in range(trials)])
    passes, index = divmod(number - 1, len(planned.arms) // 2)
    first, second = _pair(planned, index)[:: -1 if passes % 2 else 1]
    if method == "duet" or at_once > 1:
        return PlannedSetup(planned, name, [PlannedTrial([first, second])])
    # A B B A, so that a steady drift hits both arms alike.
    order = [first, second, second, first][: 3 if profile == "smoke" else 4]
    if boot_settings(first.settings) != boot_settings(second.settings):
        order = order[:2]  # the next set-up goes the other way, and so begins with no reboot
    elif first.traffic.has_path:
        order = order[:2]  # the path bounds such a trial, so the machine's drift matters little
    elif planned.short_trials:
        order = [arm.lasting(SHORT_SECONDS) for arm in order]
    elif planned.experiment.design.passes:
        order = order[:2]  # a screen's fit takes out whatever going first is worth
    return PlannedSetup(planned, name, [PlannedTrial([arm]) for arm in order])


def _solos(planned: PlannedExperiment, number: int = 1) -> Iterator[PlannedSetup]:
    profiled = planned.experiment.design.flame_graphs and planned.plan.method != "duet"
    for arm in _pair(planned, 0)[:: 1 if number % 2 else -1]:
        name = f"solo-{arm.name}" + (f"-{number:02d}" if number > 1 else "")
        under_perf = [PlannedTrial([arm], profiled=True)] if profiled else []
        yield PlannedSetup(planned, name, [PlannedTrial([arm]), *under_perf])


def warmup_for(setup: PlannedSetup, cold: Sequence[Arm], options: Options) -> float:
    needed = [max(arm.server.warmup, arm.traffic.warmup) for arm in cold]
    # A slow reply that began in the warm-up could outlast the trial, and leave none to count.
    if not cold or setup.planned.brisk or (cold[0].traffic.mostly_waits and not any(needed)):
        return 0
    return options.warmup(*needed)


def cold_arms(batch: Batch) -> Iterator[tuple[PlannedSetup, PlannedTrial, list[Arm]]]:
    """Each trial, with the arms that must be started for it."""
    if batch[1:] and batch[0].planned.plan.side_by_side:
        yield batch[0], (shared := _as_one(batch)), list(shared.arms)
        return
    up: set[object] = set()
    for setup in batch:
        for trial in setup.trials:
            yield setup, trial, [arm for arm in trial.arms if arm.instance not in up]
            stay = up if setup.planned.arms_stay_up else set()
            up = stay | {arm.instance for arm in trial.arms}
