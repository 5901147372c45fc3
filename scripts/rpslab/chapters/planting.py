"""A cost of known size, planted in jsond to see whether the method finds it."""

from statistics import median

from rpslab.chapters.round import Round
from rpslab.measure.hosts.host import quote
from rpslab.measure.loop import measure
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.jsond import Jsond
from rpslab.measure.session import RunSession
from rpslab.measure.trials.arms import live_arm
from rpslab.measure.trials.trial import run_trial
from rpslab.model.arm import Arm, two_arms
from rpslab.model.experiment import Design, Experiment
from rpslab.model.setting import Setting
from rpslab.store.documents import read_document
from rpslab.store.records import Calibration

_TIMINGS = 5
_PILOTS = 3


def planted(own: Round, server: Server, percent: int, turns: int = 1) -> Experiment:
    burn = Setting(kind="server-flag", name="burn", value=str(turns))
    return Experiment(
        own.name,
        f"planted-{percent}",
        two_arms(server, [], [burn]),
        design=Design(setups=16),
        role="planted",
        subject=str(percent),
        round=own,
    )


def measure_planted(session: RunSession, own: Round, percent: int, order: int) -> None:
    """The loop is sized just before it is measured, since a machine's speed drifts."""
    server, turns = session.server, 1  # for another server, planning skips it and says why
    if isinstance(server, Jsond):
        folder = f"{own.name}/planted-{percent}/calibration"
        session.keep(
            folder, lambda: {folder: {"calibration.json": _calibrate(session, server, percent)}}
        )
        stored = session.writer.folder / folder / "calibration.json"
        turns = read_document(stored, Calibration).turns
    measure(session, [planted(own, server, percent, turns)], order)


def _cpu_ns_per_request(session: RunSession) -> float:
    with session.planner() as planner:
        stock = Arm("a", session.server, planner.stock(session.server), session.options.load)
    with live_arm(session.target, stock, session.options.port) as live:
        trials = [run_trial(session.generator(), [live])[0] for _ in range(_PILOTS)]
    seconds = sum(each.trial.user_seconds + each.trial.system_seconds for each in trials)
    return seconds * 1e9 / sum(each.requests for each in trials)


def _calibrate(session: RunSession, jsond: Jsond, percent: int) -> Calibration:
    wanted_ns = _cpu_ns_per_request(session) * percent / 100
    with session.target.testbed() as bed:
        host, binary = bed.server.host, quote(jsond.binary(bed.server))

        def timed(turns: int) -> list[float]:
            command = f"taskset -c {bed.server.cpus[0]} {binary} --time-burn {turns}"
            return [float(host.run(host.unprivileged.wrap(command))) for _ in range(_TIMINGS)]

        turns = max(round(wanted_ns * 1000 / median(timed(1000))), 1)
        return Calibration(turns=turns, nanoseconds=timed(turns))
