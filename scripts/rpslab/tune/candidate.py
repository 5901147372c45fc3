"""Something to try, and what has become of it."""

from dataclasses import dataclass, field
from itertools import product

from rpslab.analysis.statistics import Estimate
from rpslab.measure.servers.jsond import clash
from rpslab.model.setting import Setting
from rpslab.store.records import StoredCandidate, StoredSetting
from rpslab.tune.files.privacy import HIDDEN


@dataclass(eq=False)
class Candidate:
    source: str  # FILE:LINE, `round` or `--try`
    key: str
    value: str
    settings: list[Setting] = field(default_factory=list)
    status: str = "try"
    reason: str = ""
    name: str = ""  # fit for a folder, and unique in its search
    shipped: bool = False  # the user has it today, so it stays unless it is shown to harm
    needs: list["Candidate"] = field(default_factory=list)
    risk: str = ""
    effect: Estimate | None = None
    kept: bool = False
    known: bool = True  # the kernel has its key, which is therefore safe to store
    wanted: list[Setting] = field(default_factory=list)  # of a line already-set or needs-host
    now: str = ""  # the value in force, for such a line; empty if no host was asked

    def settle(self, status: str, reason: str, effect: Estimate | None = None) -> "Candidate":
        reason = reason if reason.endswith(".") else f"{reason}."
        self.status, self.reason, self.effect = status, reason[0].upper() + reason[1:], effect
        return self

    def add(self, remark: str) -> None:
        self.reason = f"{self.reason} {remark}".strip()

    def excludes(self, other: "Candidate") -> bool:
        """Whether the two give one knob different values, or cannot run together."""
        pairs = product(self.settings, other.settings)
        return any((a.key == b.key and a != b) or clash(a, b) for a, b in pairs)

    def __str__(self) -> str:
        return self.key if self.source == "round" else f"{self.key}={self.value}"

    @property
    def stored(self) -> StoredCandidate:
        ends = {end: getattr(self.effect, end, None) for end in ("ratio", "low", "high")}
        said = ("source", "value", "status", "reason", "kept", "name", "risk")
        return StoredCandidate(
            key=self.key if self.known else HIDDEN,
            **{name: getattr(self, name) for name in said},
            **{end: value and round(value, 4) for end, value in ends.items()},
            knobs=[StoredSetting(kind=s.kind, name=s.name, value=s.value) for s in self.settings],
        )
