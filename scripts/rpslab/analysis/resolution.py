"""How small an effect a comparison can be expected to find, going by stored ones."""

import math
from statistics import median, stdev

from rpslab.analysis.statistics import Mean
from rpslab.analysis.tables import Tables
from rpslab.store.machines import MachineIdentity

POWER = 0.8


def spread(
    lab: Tables, method: str, target: str, machine: MachineIdentity | None
) -> tuple[float, str]:
    """The typical deviation of one set-up's log ratio, and whose it is. Zero if none is stored."""
    runs = [run for run in lab.opened if run.manifest.target == target]
    ours = [run for run in runs if machine and run.identity.may_be(machine)]
    for some, whose in ((ours, "this machine"), (runs, "other machines")):
        results = [
            r for run in some for r in lab.results(run) if r.judged and r.plan.method == method
        ]
        if results:
            deviation = median(stdev(map(math.log, result.ratios)) for result in results)
            return deviation, f"{len(results)} stored on {whose}"
    return 0, ""


def smallest_effect(deviation: float, setups: int) -> float:
    """The one that this many set-ups find four times in five."""
    mean = Mean(0, deviation**2 / setups, setups - 1)
    return math.expm1(mean.margin() + mean.margin(POWER))
