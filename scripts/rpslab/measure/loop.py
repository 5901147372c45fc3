"""The one set-up loop: fix each plan, then play whatever part of the schedule the run lacks."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from rpslab.chapters.planting import calibrated
from rpslab.errors import LabError
from rpslab.measure.hosts.host import ConnectionLost
from rpslab.measure.planning import PlannedExperiment
from rpslab.measure.preparing import fixed
from rpslab.measure.schedule import Batch, cold_arms, schedule, warmup_for
from rpslab.measure.session import Folders, RunSession
from rpslab.measure.trials.arms import HeldBoot, LiveArm, live_arms
from rpslab.measure.trials.profiling import run_profiled_trial
from rpslab.measure.trials.trial import Harvest, run_trial
from rpslab.model.experiment import Experiment

_OF_MANY_SERVERS = ("tuned", "versus", "cell")


def measure(session: RunSession, experiments: Sequence[Experiment], first_order: int = 0) -> None:
    planted = [each for each in experiments if each.role == "planted"]
    with session.planner() as planner:
        plans = planner.plans([e for e in experiments if e.role != "planted"], first_order)
    _measure_plans(session, plans)
    for order, experiment in enumerate(planted, first_order + len(plans)):
        sized = calibrated(session, experiment)  # only now, since a machine's speed drifts
        with session.planner() as planner:
            plans = planner.plans([sized], order)
        _measure_plans(session, plans)


def _lacking(session: RunSession, plans: Sequence[PlannedExperiment]) -> list[Batch]:
    batches = (
        [setup for setup in batch if not session.writer.is_finished(setup.folder)]
        for batch in schedule(plans, session.options.profile)
    )
    return list(filter(None, batches))


def _measure_plans(session: RunSession, plans: Sequence[PlannedExperiment]) -> None:
    unfinished = [
        planned
        for planned in plans
        if not session.writer.is_finished(f"{planned.folder}/not-run")
        and (planned.plan.not_run or _lacking(session, [planned]))
    ]
    batches = _lacking(session, fixed(session, unfinished))
    failures: dict[str, LabError] = {}
    with HeldBoot(session.target) as boot:
        for batch in batches:
            planned = batch[0].planned
            server = planned.arms[-1].server.name
            if server in failures:
                continue
            try:
                _keep(session, boot, batch)
            except LabError as error:
                # Among many servers, one that fails costs only its own experiments.
                if isinstance(error, ConnectionLost) or planned.plan.role not in _OF_MANY_SERVERS:
                    raise
                failures[server] = error
    if failures:
        raise LabError("\n".join(map(str, failures.values())))


def _keep(session: RunSession, boot: HeldBoot, batch: Batch) -> None:
    plan = batch[0].planned.plan
    session.report(f"{plan.name}: {batch[0].name} ({plan.setups} set-ups, {plan.method})")
    session.keep(batch[0].folder, partial(_play, session, boot, batch))


def _play(session: RunSession, boot: HeldBoot, batch: Batch) -> Folders:
    harvests = {setup.folder: Harvest() for setup in batch}
    live: dict[object, LiveArm] = {}
    with ExitStack() as stack:
        for setup, turn, cold in cold_arms(batch):
            drain = session.must_drain(turn.arms)
            if cold and setup.planned.plan.method != "duet":
                stack.close()
                boot.suit(cold[0])
            for arm in stack.enter_context(live_arms(session.target, cold, session.options.port)):
                live[arm.spec.instance] = arm
            # One running server may be A here and B there, or serve several points.
            arms = [replace(live[spec.instance], spec=spec) for spec in turn.arms]
            generator, harvest = (
                session.generator(setup.planned.plan.generator),
                harvests[setup.folder],
            )
            warmup = warmup_for(cold, session.options)
            if turn.profiled:
                run_profiled_trial(generator, arms, harvest, session.writer.scrubber, warmup, drain)
            else:
                run_trial(generator, arms, harvest, warmup, drain)
    return {folder: harvest.files for folder, harvest in harvests.items()}
