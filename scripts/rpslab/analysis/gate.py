"""Whether a comparison rules out a loss of a given size."""

import math
from dataclasses import dataclass
from typing import Literal

from rpslab.analysis.readings import readings
from rpslab.analysis.verdicts import Result, pair_problems
from rpslab.model.options import MOST_SETUPS


@dataclass(frozen=True)
class Gate:
    outcome: Literal["pass", "fail", "undecided"]
    reason: str


def _failures_elsewhere(result: Result) -> list[str]:
    """The ratio leaves out the solo and profiled trials, but a server can go wrong there too."""
    return [
        f"In the trial {setup.folder.name}, arm {reading.arm.name} ({reading.arm.server}): {text}."
        for setup in result.experiment.extras
        for reading in readings(result.experiment, setup)
        for text in reading.trial.problems + reading.failures(late_too=False) + reading.unserved
    ]


def gate(result: Result, percent: float) -> Gate:
    found, floor, loss = result.estimate, result.objective.floor(percent), f"a loss of {percent:g}%"
    if not (result.judged and found and found.low and found.high):
        return Gate("undecided", f"The comparison is {result.verdict}: {result.reason}.")
    side = found.against(floor)
    if any(map(pair_problems, result.pairs)):  # whichever arm failed, it never passes
        return Gate("fail" if side == "below" else "undecided", f"Some {result.reason}.")
    if doubts := result.said("doubts") or _failures_elsewhere(result)[:1]:
        return Gate("undecided", " ".join(doubts))
    if result.client_limited and result.verdict == "slower" and side != "below":
        return Gate("undecided", "B is slower, and a busy wrk may hide how much.")
    if side == "above":
        return Gate("pass", f"The interval rules out {loss}.")
    if side == "below":
        return Gate("fail", f"The whole interval is beyond {loss}.")
    # An interval narrows with the root of the set-ups. A margin of a third allows for bad luck.
    margin, distance = math.log(found.high / found.ratio), abs(math.log(found.ratio / floor))
    needed = math.ceil(len(result.pairs) * (1.33 * margin / max(distance, 1e-9)) ** 2)
    if distance <= math.log1p(step := result.objective.step):
        how = f"Latency is kept in steps of {step:.0%}, and the change is within a step of that."
    elif needed > MOST_SETUPS:
        how = f"The change is so near that limit that over {MOST_SETUPS} repeats would be needed."
    else:
        how = f"About {needed} repeats would decide: add `-p setups {needed}`."
    return Gate("undecided", f"The interval holds {loss}. {how}")
