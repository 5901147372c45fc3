"""A round: the plain data that a chapter declares in its cell tagged `round`."""

from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from rpslab.errors import LabError
from rpslab.model.arm import Flags, Point
from rpslab.model.setting import Declared, Name, Setting, Tuning
from rpslab.model.traffic import Traffic

Method = Literal["duet", "interleaved"]


class Variant(Declared):
    """A further comparison: arm A has `against`, and arm B has `knobs` on top of that."""

    change: str = ""  # what `knobs` do, in plain words that can begin a sentence
    knobs: list[Setting] = []
    against: list[Setting] = []
    tuned: bool = False  # both arms also have every round of the ladder
    whole_ladder: bool = False  # only arm B has
    traffic: str = ""  # a built-in kind, which `load` may change
    load: Traffic = Traffic()
    method: Method | None = None
    repeat: int = Field(1, ge=1, le=99)
    setups: int | None = Field(None, ge=1, le=99)  # under `quick`; the default is the profile's
    solo: bool = False  # also run each arm alone, for its own rate and latency


class Sweep(Declared):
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


class Step(Declared):
    """One round of an article, on top of those before it."""

    name: str
    knobs: list[Setting] = []


class Article(Declared):
    """An article's own ladder. Each step is measured alone, as a rate."""

    load: Traffic = Traffic()
    start: list[Setting] = []
    steps: list[Step] = Field(min_length=1)


class Published(Declared):
    """Which step of each article this round repeats."""

    richards: int | None = None
    fei: int | None = None
    shared: bool = False  # that step also spans another of our chapters


class Round(Tuning):
    """A tuning, and what its chapter measures. expansion.py makes plain experiments of that."""

    variants: dict[Name, Variant] = {}
    controls: dict[Name, Variant] = {}
    traffic: list[str] = []  # built-in kinds to measure its knobs under too, as variants
    sweeps: dict[Name, Sweep] = {}
    articles: dict[Name, Article] = {}
    climb: bool = False  # measure the ladder
    search: bool = False  # choose a set of settings, and confirm it
    catalogue: bool = False  # search the catalogue's usual values
    diagnose: Variant | None = None  # watch a server with this `against` and `load`, then search
    rivals: Literal["all"] | list[str] | None = None  # race these against jsond
    rival_loads: dict[Name, Traffic] = {}  # and under these too, on a host with no tunings
    planted_percents: list[Annotated[int, Field(ge=1, le=100)]] = []
    brief: bool = False  # short trials, and one set-up for all the variants
    runs: Literal["always", "full", "named"] = "always"
    method: Method | None = None
    frames: list[str] = []
    published: Published = Published()

    @property
    def settings(self) -> list[Setting]:
        parts = [*self.variants.values(), *self.controls.values(), *filter(None, [self.diagnose])]
        return [
            *super().settings,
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
