"""What `diagnose` found, as plain data."""

from dataclasses import dataclass, field
from typing import Literal

Value = bool | int | float | str


@dataclass(frozen=True)
class LimitHit:
    name: str
    scope: Literal["port", "server", "namespace", "machine"]  # what the evidence counts
    cost: float  # roughly the share of connections or of time that it spoils; for ranking
    evidence: str
    advice: str
    settings: tuple[str, ...] = ()
    suggested: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Unseen:
    what: str
    why: str


@dataclass(frozen=True)
class Diagnosis:
    port: int
    seconds: float
    limits: list[LimitHit]  # most costly first
    traffic: dict[str, Value]
    unseen: list[Unseen]
    notes: list[str]
    cpu: dict[str, float]  # in CPUs, so 0.5 is half of one
    in_force: dict[str, str]  # the values of the settings that were read
