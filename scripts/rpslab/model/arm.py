"""An arm: a server, with settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from rpslab.model.setting import Declared, Setting
from rpslab.model.traffic import Layout, Traffic

if TYPE_CHECKING:
    from rpslab.measure.servers.base import Server

Flags = dict[str, str | int]


class Point(Declared):
    """An arm's place in a sweep, and what it has that the sweep's other arms have not."""

    series: str = ""
    x: int | str = ""
    flags: Flags = {}  # of jsond, or of the generator's own program
    knobs: list[Setting] = []
    load: Traffic | None = None
    client_hosts: int = 0  # how many send load; 0 is all of them
    traffic: Layout | None = None


@dataclass(frozen=True)
class Arm:
    """As asked for, its settings go on top of stock. Planning fills in the rest."""

    name: str  # a or b, in a comparison
    server: "Server"
    settings: Sequence[Setting] = ()
    traffic: Traffic = field(default_factory=Traffic)
    point: Point = field(default_factory=Point)
    members: Sequence[str] = ()  # in a search: the candidates that its settings come from
    watched: Sequence[Setting] = ()  # knobs that only the other arm sets; they are read here too
    copy: int = 0  # arms that are otherwise the same each get a server of their own

    @property
    def instance(self) -> tuple["Server", frozenset[Setting], int]:
        """Arms that agree in this can be played by one running server."""
        return self.server, frozenset(self.settings), self.copy

    def lasting(self, seconds: float) -> "Arm":
        return replace(self, traffic=self.traffic.under(Traffic(duration=seconds)))


def two_arms(
    server: "Server", a: Sequence[Setting], b: Sequence[Setting], other: "Server | None" = None
) -> list[Arm]:
    """Arm B has the `other` server, if there is one."""
    return [Arm("a", server, a), Arm("b", other or server, b)]
