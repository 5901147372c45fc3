"""Many settings' effects from one experiment, in which each arm has about half of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rpslab.analysis.readings import Reading, readings
from rpslab.analysis.statistics import Estimate, Mean
from rpslab.analysis.verdicts import gain
from rpslab.model.objective import Objective, objective_named
from rpslab.store.records import Plan
from rpslab.store.runs import StoredExperiment


@dataclass(frozen=True)
class Screen:
    plan: Plan
    setups: Sequence[Sequence[Reading]]

    @classmethod
    def of(cls, experiment: StoredExperiment) -> "Screen":
        return cls(experiment.plan, [readings(experiment, setup) for setup in experiment.setups])

    @property
    def objective(self) -> Objective:
        return objective_named(self.plan.judged_by)

    @property
    def trials(self) -> list[Reading]:
        return [reading for setup in self.setups for reading in setup]

    def effects(self) -> dict[str, Estimate]:
        """A set-up's log ratio is the signed sum of the effects, and least squares parts them.

        Where the arms mirror each other, what two settings do to each other cancels out. So each
        estimate is an average over the states of the others.
        """
        names = list(dict.fromkeys(name for each in self.trials for name in each.arm.members))
        signs, logs = [], []
        for setup in self.setups:
            a, b = ([each for each in setup if each.arm.name[-1] == side] for side in "ab")
            signs.append([1, *((n in b[0].arm.members) - (n in a[0].arm.members) for n in names)])
            logs.append(math.log(gain(self.objective, a, b)))
        design = np.array(signs, dtype=float)
        fit, _, rank, _ = np.linalg.lstsq(design, logs)
        freedom = len(logs) - int(rank)
        variance = float(np.sum((logs - design @ fit) ** 2)) / freedom
        errors = np.sqrt(variance * np.diag(np.linalg.pinv(design.T @ design)))
        return {
            name: Mean(float(effect), float(error) ** 2, freedom).as_ratio
            for name, effect, error in zip(names, fit[1:], errors[1:], strict=True)
        }
