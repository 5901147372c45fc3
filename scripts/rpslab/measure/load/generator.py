"""What a trial needs of a load generator. kinds.py lists them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from rpslab.errors import LabError
from rpslab.measure.targets.base import Testbed
from rpslab.measure.trials.arms import LiveArm
from rpslab.model.traffic import Traffic
from rpslab.store.measurements import parse_output
from rpslab.store.records import Trial


class Unavailable(LabError):
    """A generator cannot be had on this testbed. Its experiments are skipped, with this reason."""


@dataclass(frozen=True)
class RawTrial:
    """A trial on its way to the store, with its raw files.

    A name that begins with a dot or a dash is only the end of one: the set-up numbers its trials.
    """

    trial: Trial
    files: dict[str, str]
    spans: Sequence[tuple[float, float]] = ()  # in a duet, its turns by the monotonic clock

    def noting(self, **fields: object) -> "RawTrial":
        return replace(self, trial=self.trial.model_copy(update=fields))

    @property
    def requests(self) -> int:
        return sum(parse_output(self.files[name]).requests for name in self.trial.outputs)


# Sends one trial's load. It is given shell to run first, in the process group of the load.
Send = Callable[[str], RawTrial]


class Generator(ABC):
    program: str  # it names the output files
    speaks_http2 = False
    loads_the_server = True  # if not, a point's flags are the generator's own
    length = 1.0  # of its trials, as a multiple of the usual

    @staticmethod
    def suits(traffic: Traffic) -> bool:
        """Whether it may be chosen for this traffic without being named."""
        return False

    @staticmethod
    def can_pause(traffic: Traffic) -> bool:
        """Whether this load can be stopped and continued, as a duet does."""
        return False

    def cannot_send(self, traffic: Traffic) -> str:
        """Why not; empty if it can."""
        if traffic.protocol == "h2" and self.loads_the_server and not self.speaks_http2:
            return f"{self.program} does not speak HTTP/2"
        return ""

    def spare_seconds(self, traffic: Traffic) -> float:
        """What a trial takes beyond its length and the usual overhead."""
        return 0

    def install(self, bed: Testbed, report: Callable[[str], None] = print) -> None:
        """Find or build its program, or raise `Unavailable`."""
        return

    def check(self, live: LiveArm) -> object:
        """Ask the server once, and raise an error that says what is wrong with its reply."""
        return None

    @abstractmethod
    def ready(self, live: LiveArm, warmup: float) -> AbstractContextManager[Send]:
        """Do all that should not be counted, and give the call that sends one trial's load."""
