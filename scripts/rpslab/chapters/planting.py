"""A cost of known size, planted in jsond to see whether the method finds it."""

from dataclasses import replace
from statistics import median

from rpslab.chapters.expansion import UNCALIBRATED
from rpslab.measure.hosts.host import quote
from rpslab.measure.servers.jsond import Jsond
from rpslab.measure.session import RunSession
from rpslab.measure.trials.arms import Arm, live_arm
from rpslab.measure.trials.trial import Harvest, run_trial
from rpslab.model.experiment import Experiment, two_arms
from rpslab.store.documents import read_document
from rpslab.store.measurements import parse_output
from rpslab.store.records import Calibration

_TIMINGS = 5
_PILOTS = 3


def _cpu_ns_per_request(session: RunSession) -> float:
    """Stock's, at this moment: a shared machine's speed drifts from minute to minute."""
    with session.planner() as planner:
        stock = Arm("a", session.server, planner.stock(session.server), session.options.load)
    harvest = Harvest()
    with live_arm(session.target, stock, session.options.port) as arm:
        for _ in range(_PILOTS):
            run_trial(session.generator("wrk"), [arm], harvest)
    seconds = sum(trial.user_seconds + trial.system_seconds for trial in harvest.trials)
    return seconds * 1e9 / sum(parse_output(str(text)).requests for text in harvest.raw.values())


def _calibrate(session: RunSession, jsond: Jsond, percent: int) -> Calibration:
    wanted_ns = _cpu_ns_per_request(session) * percent / 100
    with session.target.testbed() as bed:
        endpoint = bed.server

        def timed(turns: int) -> list[float]:
            command = (
                f"taskset -c {endpoint.cpus[0]} {quote(jsond.binary(endpoint))} --time-burn {turns}"
            )
            script = endpoint.host.unprivileged.wrap(command)
            return [float(endpoint.host.run(script)) for _ in range(_TIMINGS)]

        turns = max(round(wanted_ns * 1000 / median(timed(1000))), 1)
        return Calibration(turns=turns, nanoseconds=timed(turns))


def calibrated(session: RunSession, planted: Experiment) -> Experiment:
    """With the loop's turns that cost as many percent as the experiment's subject says."""
    jsond, folder = session.server, f"{planted.chapter}/{planted.name}/calibration"
    if not isinstance(jsond, Jsond):
        return planted  # planning skips it, and says why
    percent = int(planted.subject)
    session.keep(
        folder, lambda: {folder: {"calibration.json": _calibrate(session, jsond, percent)}}
    )
    turns = read_document(session.writer.folder / folder / "calibration.json", Calibration).turns
    burn = UNCALIBRATED.model_copy(update={"value": str(turns)})
    return replace(planted, sides=two_arms([], [burn]))
