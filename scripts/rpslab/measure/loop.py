"""The one set-up loop: fix each plan, then play whatever part of the schedule the run lacks."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from rpslab.errors import LabError
from rpslab.measure.capacity import capacity_experiment, rate_from
from rpslab.measure.duration import batch_work
from rpslab.measure.hosts.host import ConnectionLost
from rpslab.measure.load.generator import RawTrial
from rpslab.measure.planning import PlannedExperiment
from rpslab.measure.preparing import prepared
from rpslab.measure.schedule import Batch, cold_arms, schedule, warmup_for
from rpslab.measure.session import Folders, RunSession
from rpslab.measure.trials.arms import HeldBoot, LiveArm, live_arms
from rpslab.measure.trials.profiling import run_profiled_trial
from rpslab.measure.trials.trial import Together, run_trial, setup_files
from rpslab.model.experiment import Experiment
from rpslab.model.traffic import Traffic
from rpslab.store.path_record import path_problems

# A path that falls behind is the lab's fault and not the server's, and one pause of the machine is
# enough to cause it. A path that is too slow every time still makes the result invalid.
PATH_TRIES = 3


def measure(session: RunSession, experiments: Sequence[Experiment], first_order: int = 0) -> None:
    """A server that fails costs only the experiments in which it is the one being judged."""
    experiments = [_at_its_rate(session, each, first_order) for each in experiments]
    with session.planner() as planner:
        plans = planner.plans(experiments, first_order)
    unfinished = [
        planned
        for planned in plans
        if not session.writer.is_finished(f"{planned.folder}/not-run")
        and (planned.plan.not_run or _lacking(session, [planned]))
    ]
    failures: dict[str, LabError] = {}
    batches = _lacking(session, prepared(session, unfinished))
    seconds = [batch_work(batch, session.options).seconds() for batch in batches]
    with HeldBoot(session.target) as boot:
        for n, whole in enumerate(batches):
            if not (batch := [s for s in whole if s.planned.plan.b.server not in failures]):
                continue
            first, plan = batch[0], batch[0].planned.plan
            text = f"{plan.name}: {first.name} ({plan.setups} repeats, {plan.method})"
            try:
                with session.timed(text, seconds[n], sum(seconds[n:])):
                    session.keep(first.folder, partial(_play, session, boot, batch))
            except ConnectionLost:
                raise
            except LabError as error:
                failures[plan.b.server] = error
    if failures:
        raise LabError("\n".join(map(str, failures.values())))


def _at_its_rate(session: RunSession, experiment: Experiment, order: int) -> Experiment:
    traffic = session.options.load.under(experiment.traffic)
    if not traffic.share:
        return experiment
    capacity = capacity_experiment(experiment, traffic)
    measure(session, [capacity], order)
    rate = rate_from(session.writer.run, capacity, traffic.share)
    return replace(experiment, traffic=experiment.traffic.under(Traffic(rate=rate)))


def _lacking(session: RunSession, plans: Sequence[PlannedExperiment]) -> list[Batch]:
    batches = (
        [setup for setup in batch if not session.writer.is_finished(setup.folder)]
        for batch in schedule(plans, session.options.profile)
    )
    return list(filter(None, batches))


def _path_fell_behind(live: LiveArm, raw: RawTrial) -> bool:
    traffic = live.arm.traffic
    used = (seen for seen in raw.trial.paths or () if seen.delay_ms is not None)
    return any(path_problems(traffic.delay_ms, traffic.loss_percent, seen) for seen in used)


def _play(session: RunSession, boot: HeldBoot, batch: Batch) -> Folders:
    done: dict[str, list[RawTrial]] = defaultdict(list)
    up: dict[object, LiveArm] = {}
    with ExitStack() as stack:
        for setup, trial, cold in cold_arms(batch):
            plan = setup.planned.plan
            generator = session.generator(plan.generator)
            duet = plan.method == "duet" and len(trial.arms) > 1
            how = Together(duet, duet and session.must_drain(generator, trial.arms))
            if cold and not setup.planned.arms_stay_up:
                stack.close()
                boot.suit(cold[0])
            for live in stack.enter_context(live_arms(session.target, cold, session.options.port)):
                up[live.arm.instance] = live
            # One running server may be A here and B there, or serve several points.
            arms = [replace(up[arm.instance], arm=arm) for arm in trial.arms]
            run = partial(run_profiled_trial, session.writer) if trial.profiled else run_trial
            for _ in range(PATH_TRIES):
                trials = run(generator, arms, warmup_for(setup, cold, session.options), how)
                if not any(map(_path_fell_behind, arms, trials)):
                    break
            for n, raw in enumerate(trials):
                done[trial.folders[n] if trial.folders else setup.folder].append(raw)
    return {folder: setup_files(trials) for folder, trials in done.items()}
