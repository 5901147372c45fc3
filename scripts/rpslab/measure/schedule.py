"""Which trials are run in which order. The loop plays this list, and the estimate prices it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rpslab.measure.planning import SHORT_SECONDS, PlannedExperiment
from rpslab.measure.trials.arms import Arm
from rpslab.model.options import Options

SOLO_EVERY = 3  # of the shared set-ups; `full` runs the arms alone in all of them


@dataclass(frozen=True)
class PlannedTrial:
    """One trial: of an arm alone, or of two as a duet."""

    arms: Sequence[Arm]
    profiled: bool = False


@dataclass(frozen=True)
class PlannedSetup:
    """The trials that are stored in one folder."""

    planned: PlannedExperiment
    name: str
    turns: Sequence[PlannedTrial]

    @property
    def folder(self) -> str:
        return f"{self.planned.folder}/{self.name}"


Batch = list[PlannedSetup]  # they start from nothing, and share the arms that they bring up


def schedule(plans: Sequence[PlannedExperiment], profile: str) -> list[Batch]:
    alone: list[Batch] = []
    shared: dict[tuple[int, str], Batch] = defaultdict(list)
    for planned in (each for each in plans if not each.plan.not_run):
        experiment, duet = planned.experiment, planned.plan.method == "duet"
        setups = [_setup(planned, n, profile) for n in range(1, planned.plan.setups + 1)]
        solo = experiment.solo or (
            profile == "full" and len(planned.arms) == 2 and not experiment.passes
        )
        solo &= planned.plan.method != "sweep"
        if duet and experiment.shares:
            for n, setup in enumerate(setups, 1):
                again = experiment.solo and (profile == "full" or n % SOLO_EVERY == 1)
                shared[n, experiment.shares] += [setup, *(_solos(planned, n) if again else ())]
            continue
        if planned.plan.method == "sweep" and experiment.shares:
            shared |= {(n, planned.folder): [setup] for n, setup in enumerate(setups, 1)}
            continue
        setups += _solos(planned) if solo else []
        if duet and experiment.profile:
            # Twice as long, so that each arm gets as many samples as it would alone.
            arms = [_longer(arm) for arm in _pair(planned, 0)]
            setups.append(PlannedSetup(planned, "profile", [PlannedTrial(arms, profiled=True)]))
        alone += [[setup] for setup in setups]
    # Set-up by set-up, so that a slow minute on the machine hits no one server.
    batches = alone + [shared[key] for key in sorted(shared, key=lambda key: key[0])]
    # By boot state, for the fewest reboots: as found, then both ways, then changed throughout.
    return sorted(batches, key=_booted)


def _longer(arm: Arm) -> Arm:
    return replace(arm, load=arm.load.model_copy(update={"duration": 2 * arm.load.duration}))


def _short(arm: Arm) -> Arm:
    return replace(arm, load=arm.load.model_copy(update={"duration": SHORT_SECONDS}), short=True)


def _booted(batch: Batch) -> tuple[bool, bool]:
    changed = [bool(arm.boot) for arm in batch[0].planned.arms]
    return any(changed), all(changed)


def _pair(planned: PlannedExperiment, index: int) -> list[Arm]:
    a, b = planned.arms[2 * index : 2 * index + 2]
    twin = a.instance == b.instance
    return [replace(a, watched=b.settings), replace(b, watched=a.settings, twin=twin)]


def _setup(planned: PlannedExperiment, number: int, profile: str) -> PlannedSetup:
    """Each pass goes the other way from the last, so that going first favours no arm."""
    method, name = planned.plan.method, f"setup-{number:02d}"
    if method == "sweep":
        return PlannedSetup(
            planned, name, [PlannedTrial([arm]) for arm in planned.arms[:: 1 if number % 2 else -1]]
        )
    passes, index = divmod(number - 1, len(planned.arms) // 2)
    first, second = _pair(planned, index)[:: -1 if passes % 2 else 1]
    if method == "duet":
        return PlannedSetup(planned, name, [PlannedTrial([first, second])])
    # A B B A, so that a steady drift hits both arms alike.
    order = [first, second, second, first][: 3 if profile == "smoke" else 4]
    if first.boot != second.boot:
        order = order[:2]  # the next set-up goes the other way, and so begins with no reboot
    elif planned.short_trials:
        order = [_short(arm) for arm in order] * (planned.short_trials // 4)
    elif planned.experiment.passes:
        order = order[:2]  # a screen's fit takes out whatever going first is worth
    return PlannedSetup(planned, name, [PlannedTrial([arm]) for arm in order])


def _solos(planned: PlannedExperiment, number: int = 1) -> Iterator[PlannedSetup]:
    profiled = planned.experiment.profile and planned.plan.method != "duet"
    for arm in _pair(planned, 0)[:: 1 if number % 2 else -1]:
        name = f"solo-{arm.name}" + (f"-{number:02d}" if number > 1 else "")
        yield PlannedSetup(
            planned, name, [PlannedTrial([arm]), *([PlannedTrial([arm], True)] if profiled else [])]
        )


def warmup_for(cold: Sequence[Arm], options: Options) -> float:
    return options.warmup(*(max(a.server.warmup, a.load.warmup) for a in cold)) if cold else 0


def cold_arms(batch: Batch) -> Iterator[tuple[PlannedSetup, PlannedTrial, list[Arm]]]:
    """Each turn, with the arms that must be started for it. Only a duet's stay up in between."""
    up: set[object] = set()
    for setup in batch:
        for turn in setup.turns:
            yield setup, turn, [arm for arm in turn.arms if arm.instance not in up]
            stay = up if setup.planned.plan.method == "duet" else set()
            up = stay | {arm.instance for arm in turn.arms}
