"""Measuring a step of a search, and reading it back from the run."""

from collections.abc import Sequence
from dataclasses import replace

from rpslab.analysis.screening import Screen
from rpslab.analysis.verdicts import Result, judge
from rpslab.measure.duration import work_of
from rpslab.measure.loop import measure
from rpslab.measure.planning import Planner
from rpslab.measure.session import RunSession
from rpslab.model.experiment import Experiment
from rpslab.store.runs import StoredExperiment


class Evidence:
    def __init__(self, session: RunSession) -> None:
        self.session = session
        self._order = 100  # after whatever else the chapter measures

    def expect(self, later: Sequence[Experiment]) -> None:
        """Says what will follow the next step, so that the time left takes it in."""
        session = self.session
        plans = Planner(session.options, session.server, session.target).plans(later)
        session.later_seconds = work_of(plans, session.options).seconds()

    def gather(self, experiments: Sequence[Experiment]) -> list[StoredExperiment]:
        if experiments:
            measure(self.session, experiments, self._order)
        self._order += len(experiments)
        run = self.session.writer.run
        plans = (run.folder / each.chapter / each.name / "plan.json" for each in experiments)
        return [StoredExperiment(run, plan) for plan in plans]

    def screen(self, experiment: Experiment) -> Screen:
        """One trial that the lab itself spoiled voids every figure, so there is a second try."""
        screen = Screen.of(*self.gather([experiment]))
        if any(each.faults for each in screen.trials):
            return Screen.of(*self.gather([replace(experiment, name=f"{experiment.name}-again")]))
        return screen

    def result(self, experiment: Experiment) -> Result:
        return judge(*self.gather([experiment]))[0]
