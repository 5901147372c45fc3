"""One thing that can be set, and a few of them that belong together."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from rpslab.errors import LabError

Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,59}$")]


class Declared(BaseModel):
    """People write these by hand, so they refuse what they do not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Setting(Declared):
    """One knob and the value that an arm gives it. measure/knobs/ checks the kind and name."""

    kind: str
    name: str = ""
    value: str = Field(pattern=r"^[^\x00-\x1f]*$")
    only: Literal["local", "real"] | None = None  # for a knob that stands in for another

    @property
    def key(self) -> str:
        return f"{self.kind} {self.name}".strip()

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


def layered(*layers: Iterable[Setting]) -> list[Setting]:
    """One setting for each knob; a later layer wins."""
    return list({setting.key: setting for layer in layers for setting in layer}.values())


class Tuning(Declared):
    """Settings that are made together, for one reason."""

    name: Name
    change: str = ""  # in plain words, to begin a sentence: "Removing the firewall's rules"
    knobs: list[Setting] = []
    against: list[Setting] = []  # where it starts from something other than stock
    baseline: str = ""  # and what that amounts to: "an unoptimised build"
    needs: list[Name] = []
    risk: str = ""
    ladder: bool = False  # it is a step of the ladder, and a candidate for `tune`
    candidate: bool = False  # only the latter
    holds_packets: bool = False  # so `tune` first tries it alone on a quiet server

    @property
    def settings(self) -> list[Setting]:
        """Every setting that is made in its name, and so under its risk."""
        return [*self.knobs, *self.against]


def needs_of(tuning: Tuning, known: Sequence[Tuning]) -> list[Tuning]:
    """All that the tuning needs, directly or not, in the order of `known`."""
    names = set(tuning.needs)
    if unknown := names - {other.name for other in known}:
        raise LabError(f"{tuning.name} needs {min(unknown)}, and no chapter has that round.")
    for other in reversed(known):
        if other.name in names:
            names.update(other.needs)
    return [other for other in known if other.name in names]
