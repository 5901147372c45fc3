"""An experiment as it is asked for: arms × traffic × objective. No machine is involved yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rpslab.model.arm import Arm
from rpslab.model.objective import Objective
from rpslab.model.setting import Tuning
from rpslab.model.traffic import Traffic

COMPARE = "compare"  # the chapter and role of what `lab compare` stores; it has no notebook


@dataclass(frozen=True)
class Design:
    """How an experiment's trials are arranged."""

    method: str | None = None  # by default a duet, where that is fair
    setups: int | None = None  # under `quick`
    passes: int = 0  # over all its pairs, whatever the profile; in place of `setups`
    if_short: int = 3  # times as many set-ups, if they are interleaved and can have short trials
    brief: bool = False  # shorter and fewer trials under `quick`
    solo: bool = False  # also run each arm alone
    flame_graphs: bool = False
    shares: str = ""  # duets with the same word here share their set-ups, and sweeps alternate


@dataclass(frozen=True)
class Experiment:
    """Outside a sweep the arms go in pairs, A then B, and each set-up plays the next pair."""

    chapter: str
    name: str
    arms: Sequence[Arm]
    traffic: Traffic = field(default_factory=Traffic)  # what differs from the run's
    objective: Objective | None = None  # by default the run's
    design: Design = field(default_factory=Design)
    contrasts: Mapping[str, tuple[str, str]] | None = None  # by default, b over a
    generator: str = ""  # by default the first that can send the traffic
    bare: bool = False  # leave out the target's constructed stock
    sources: Sequence[Tuning] = ()  # that its settings come from, for risk and consent
    # These are stored for its readers. Nothing that measures looks at them.
    role: str = ""  # docs/data-format.md lists them
    subject: str = ""
    round: Tuning | None = None
