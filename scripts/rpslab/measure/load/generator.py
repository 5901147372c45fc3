"""What a trial needs of a load generator. generators/kinds.py lists them."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal

from rpslab.errors import LabError
from rpslab.measure.targets.base import Testbed
from rpslab.measure.trials.arms import LiveArm
from rpslab.measure.trials.duet import Turns
from rpslab.store.records import CpuUse


class Unavailable(LabError):
    """A generator cannot be had on this testbed. Its experiments are skipped, with this reason."""


@dataclass(frozen=True)
class Sent:
    """What one arm was sent."""

    commands: list[str]
    outputs: list[str]  # one for each client, each ending in its `Figures.line`
    client_cpu: list[CpuUse] = field(default_factory=list)
    turns: Turns = field(default_factory=list)  # in a duet
    problems: list[str] = field(default_factory=list)
    beside: str = ""  # the output of other load that ran meanwhile
    cpu_seconds: float | None = None  # where the program is its own server
    reply_bytes: float | None = None  # this and the next as a stored trial has them
    opened: int | None = None
    held_back: Counter[str] = field(default_factory=Counter)  # by EC2, on the clients


Send = Callable[[], list[Sent]]


class Generator(ABC):
    program: str  # it names the output files
    judged_by: Literal["rate", "p99"] = "rate"
    loads_the_server = True  # if not, a point's flags are the generator's own
    length = 1.0  # of its trials, as a multiple of wrk's
    spare_seconds = 0.0  # what a trial takes beyond its length and wrk's overhead

    def install(self, bed: Testbed) -> None:
        """Find or build its program, or raise `Unavailable`."""
        return

    @abstractmethod
    def ready(
        self, arms: Sequence[LiveArm], warmup: float, drain: bool
    ) -> AbstractContextManager[Send]:
        """Do all that should not be counted, and give the call that sends one trial's load.

        Only wrk is ever given two arms, which make a duet.
        """
