"""A fixed rate that is given as a share, such as 60%, of what arm A can serve."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from rpslab.errors import LabError
from rpslab.model.arm import Arm
from rpslab.model.experiment import Design, Experiment
from rpslab.model.objective import RATE
from rpslab.model.traffic import Traffic
from rpslab.store.runs import Run, StoredExperiment


def capacity_experiment(experiment: Experiment, traffic: Traffic) -> Experiment:
    """Arm A's server at full load, with the settings that all the arms have. A chapter measures it
    once for each server and traffic, so that all its experiments send the same rate."""
    first = experiment.arms[0]
    shared = [s for s in first.settings if all(s in arm.settings for arm in experiment.arms)]
    server = "".join(filter(str.isalnum, first.server.name.lower()))
    return replace(
        experiment,
        name=f"capacity-{server}-{traffic.name}",
        arms=[Arm("a", first.server, shared)],
        traffic=experiment.traffic.under(Traffic(rate=0, objective="rate")),
        objective=RATE,
        design=Design("sweep", passes=3, brief=True),
        contrasts={},
        role="capacity",
    )


def rate_from(run: Run, capacity: Experiment, share: float) -> float:
    stored = StoredExperiment(run, run.folder / capacity.chapter / capacity.name / "plan.json")
    trials: Sequence[float] = [m.rate for setup in stored.setups for _, m in setup.measured]
    if trials and not median(trials):
        raise LabError("Arm A served nothing at full load. Mend that, or give `-p rate` a number.")
    return round(median(trials or [1]) * share, 1)
