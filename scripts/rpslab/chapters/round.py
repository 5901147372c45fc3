"""A round: the plain data that a chapter declares in its cell tagged `round`.

These are the types that authors write, so they refuse what they do not know. What a run stores
has types of its own, in store/records.py.
"""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from rpslab.errors import LabError

Method = Literal["duet", "interleaved"]
NAME = r"^[a-z0-9][a-z0-9-]{0,59}$"
Name = Annotated[str, Field(pattern=NAME)]
Flags = dict[str, str | int]


class _Declared(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Setting(_Declared):
    """One knob and the value that an arm gives it. knobs/kinds.py checks the kind and name."""

    kind: str
    name: str = ""
    value: str = Field(pattern=r"^[^\x00-\x1f]*$")
    only: Literal["local", "real"] | None = None  # for a knob that stands in for another

    @property
    def key(self) -> str:
        return f"{self.kind} {self.name}".strip()

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


class Traffic(_Declared):
    """What the client asks for. In a round, only the fields that are given replace the run's."""

    connections: int = Field(256, ge=1, le=25_000)
    duration: float = Field(2, gt=0)
    pipeline: int = Field(1, ge=1)
    keep_alive: bool = True
    path: str = Field("/json", pattern=r"^/[!-~]*$")
    method: str = "GET"
    headers: dict[str, str] = {}
    body: str = ""
    expect_status: int = 200
    expect_body: str = ""
    scheme: Literal["http", "https"] = "http"
    mix: list[tuple[float, str, str]] = []  # weight, method and path; in place of the two above
    delay_ms: float = 0
    loss_percent: float = 0
    warmup: float = 0  # seconds, if more than the profile's
    client_burn: int = 0  # turns of a Lua loop in each request, to starve wrk on purpose

    @property
    def given(self) -> dict[str, object]:
        return self.model_dump(exclude_unset=True)


class Variant(_Declared):
    """A further comparison: arm A has `against`, and arm B has `knobs` on top of that."""

    knobs: list[Setting] = []
    against: list[Setting] = []
    tuned: bool = False  # both arms also have every round of the ladder
    whole_ladder: bool = False  # only arm B has
    load: Traffic = Traffic()
    method: Method | None = None
    repeat: int = Field(1, ge=1, le=99)
    setups: int | None = Field(None, ge=1, le=99)  # under `quick`; the default is the profile's
    solo: bool = False  # also run each arm alone, for its own rate and latency


class Layout(_Declared):
    """Requests at a fixed rate, with one slow request for every hundred."""

    rate: int = Field(ge=100, le=1_000_000)  # ordinary requests a second, from all clients
    slow_ms: int = Field(0, ge=0, le=1000)  # 0 sends no slow requests
    clients: int = Field(1, ge=1, le=64)
    servers: int = Field(1, ge=1, le=16)  # in each tier
    tiers: int = Field(1, ge=1, le=2)


class Point(_Declared):
    """One arm of a sweep."""

    name: str = ""  # for a list of points; in a round its key names it
    series: str = ""
    x: int | str = ""
    flags: Flags = {}  # of jsond, or of the generator's own program
    knobs: list[Setting] = []
    load: Traffic | None = None
    client_hosts: int = 0  # how many send load; 0 is all of them
    traffic: Layout | None = None


class Sweep(_Declared):
    """Points that are measured in turn, in each set-up."""

    generator: str = "wrk"
    series: str = ""  # this and the next are for every point, under its own
    flags: Flags = {}
    points: dict[Name, Point] = Field(min_length=1)
    contrasts: dict[Name, tuple[Name, Name]] = {}  # the points that are A and B

    @model_validator(mode="after")
    def _contrasts_name_points(self) -> Self:
        if unknown := {end for ends in self.contrasts.values() for end in ends} - {*self.points}:
            known = ", ".join(self.points)
            raise ValueError(f"a contrast names {min(unknown)}, and the points are {known}")
        return self


class Step(_Declared):
    """One round of an article, on top of those before it."""

    name: str
    knobs: list[Setting] = []


class Article(_Declared):
    """An article's own ladder. Each step is measured alone, as a rate."""

    load: Traffic = Traffic()
    start: list[Setting] = []
    steps: list[Step] = Field(min_length=1)


class Published(_Declared):
    """Which step of each article this round repeats."""

    richards: int | None = None
    fei: int | None = None
    shared: bool = False  # that step also spans another of our chapters


class Round(_Declared):
    name: Name
    change: str = ""  # in plain words, to begin a sentence: "Removing the firewall's rules"
    baseline: str = ""  # and what `against` amounts to: "a build that was slowed on purpose"
    knobs: list[Setting] = []
    against: list[Setting] = []  # where the round starts from something other than stock
    variants: dict[Name, Variant] = {}
    controls: dict[Name, Variant] = {}
    sweeps: dict[Name, Sweep] = {}
    articles: dict[Name, Article] = {}
    climb: bool = False  # measure the ladder
    search: bool = False  # choose a set of settings, and confirm it
    rivals: Literal["all"] | list[str] | None = None  # race these against jsond
    planted_percents: list[Annotated[int, Field(ge=1, le=100)]] = []
    brief: bool = False  # short trials, and one set-up for all the variants
    needs: list[Name] = []
    risk: str = ""
    ladder: bool = False  # it is a step of the ladder, and a candidate for `tune`
    candidate: bool = False  # only the latter
    runs: Literal["always", "full", "named"] = "always"
    method: Method | None = None
    frames: list[str] = []
    published: Published = Published()

    @property
    def settings(self) -> list[Setting]:
        """Every setting that any of its experiments makes."""
        parts = [*self.variants.values(), *self.controls.values()]
        return [
            *self.knobs,
            *self.against,
            *(s for part in parts for s in (*part.knobs, *part.against)),
            *(s for each in self.articles.values() for step in each.steps for s in step.knobs),
            *(s for sweep in self.sweeps.values() for p in sweep.points.values() for s in p.knobs),
        ]

    @model_validator(mode="after")
    def _experiments_have_distinct_names(self) -> Self:
        names = [self.name, *self.variants, *self.controls, *self.sweeps]
        if len(set(names)) < len(names):
            raise ValueError("the round, its variants, controls and sweeps need distinct names")
        return self


def parse_round(literal: object, where: str = "ROUND") -> Round:
    try:
        return Round.model_validate(literal)
    except ValidationError as error:
        faults = "; ".join(
            f"{'.'.join(map(str, fault['loc'])) or 'round'}: {fault['msg']}"
            for fault in error.errors()
        )
        raise LabError(
            f"{where} is not a valid round. {faults}. docs/contributing.md lists the fields."
        ) from None


def layered(*layers: Iterable[Setting]) -> list[Setting]:
    """One setting for each knob; a later layer wins."""
    return list({setting.key: setting for layer in layers for setting in layer}.values())
