"""An experiment as it is asked for. No machine is involved yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rpslab.chapters.round import Point, Round, Setting
from rpslab.measure.servers.base import Server

COMPARE = "compare"  # the chapter and role of what `lab compare` stores; it has no notebook


@dataclass(frozen=True)
class Arm:
    """An arm: stock, with these settings on top."""

    name: str
    settings: Sequence[Setting] = ()
    server: Server | None = None  # by default the run's
    point: Point = field(default_factory=Point)
    members: Sequence[str] = ()  # in a search: the candidates that its settings come from


def two_arms(
    a: Sequence[Setting], b: Sequence[Setting], servers: Sequence[Server | None] = (None, None)
) -> list[Arm]:
    return [Arm("a", a, servers[0]), Arm("b", b, servers[1])]


@dataclass(frozen=True)
class Experiment:
    """Outside a sweep the sides go in pairs, A then B, and each set-up plays the next pair."""

    chapter: str
    name: str
    role: str  # docs/data-format.md lists them
    sides: Sequence[Arm]
    subject: str = ""
    contrasts: Mapping[str, tuple[str, str]] | None = None  # by default, b over a
    round: Round | None = None
    sources: Sequence[Round] = ()  # the rounds that its settings come from, for risk and consent
    needed: Sequence[Setting] = ()
    bare: bool = False  # leave out the target's constructed stock
    load: Mapping[str, object] = field(default_factory=dict)  # in place of the run's
    generator: str = "wrk"
    method: str | None = None  # by default a duet, where that is fair
    setups: int | None = None  # under `quick`
    passes: int = 0  # over all its pairs, whatever the profile; in place of `setups`
    short_trials: int = 12  # in an interleaved set-up, where trials can be short
    solo: bool = False
    profile: bool = False
    brief: bool = False  # shorter and fewer trials under `quick`
    shares: str = ""  # duets with the same word here share their set-ups, and sweeps take turns
    nothing_to_compare: str = ""
