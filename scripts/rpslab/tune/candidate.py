"""Something to try, and what has become of it."""

from dataclasses import dataclass, field
from itertools import product

from rpslab.analysis.statistics import Estimate
from rpslab.measure.servers.jsond import clash
from rpslab.model.setting import Setting
from rpslab.model.traffic import Traffic
from rpslab.store.records import StoredCandidate, StoredEffect, StoredSetting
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
    effects: list[StoredEffect] = field(default_factory=list)
    without: list[Setting] = field(default_factory=list)  # for an arm that lacks it, if not stock
    judged_with: "Candidate | None" = None  # the line whose fate it shares
    lacks_partner: str = ""  # the line that it works with, which could not be tried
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

    def note_effect(self, traffic: Traffic) -> None:
        """Its status and figure, as its effect under the traffic that decided them."""
        verdict = {"helps": "faster", "harms": "slower"}.get(self.status, "no-detectable-effect")
        said = {"traffic": traffic.kind, "objective": traffic.usual_objective}
        figures = self.effect.rounded if self.effect else {}
        effect = StoredEffect(verdict=verdict, about=traffic.in_words)
        self.effects = [effect.model_copy(update=said | figures)]

    def excludes(self, other: "Candidate") -> bool:
        """Whether the two give one knob different values, or cannot run together."""
        pairs = product(self.settings, other.settings)
        return any((a.key == b.key and a != b) or clash(a, b) for a, b in pairs)

    def __str__(self) -> str:
        return self.key if self.source == "round" else f"{self.key}={self.value}"

    @property
    def stored(self) -> StoredCandidate:
        said = ("source", "value", "status", "reason", "kept", "name", "risk", "effects")
        return StoredCandidate(
            key=self.key if self.known else HIDDEN,
            **{name: getattr(self, name) for name in said},
            knobs=[StoredSetting(kind=s.kind, name=s.name, value=s.value) for s in self.settings],
        ).model_copy(update=self.effect.rounded if self.effect else {})
