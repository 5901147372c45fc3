"""The experiments of a search, each declared as any other is."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from rpslab.measure.servers.base import Server
from rpslab.measure.servers.jsond import Jsond
from rpslab.model.arm import Arm
from rpslab.model.experiment import Design, Experiment
from rpslab.model.objective import P99
from rpslab.model.options import Options
from rpslab.model.setting import Setting, Tuning
from rpslab.model.traffic import Traffic
from rpslab.tune.candidate import Candidate
from rpslab.tune.design import design
from rpslab.tune.subjects import subject_of

Members = Sequence[Candidate]
LOADS = {
    "churn": "With a new connection for each request",
    "open": "On connections that stay open",
    "large": "With large replies",
}
CONFIRMING_SETUPS = 12
_JSOND_LARGE = "/bytes/65536", Setting(kind="server-flag", name="workloads", value="on")


class Stages:
    def __init__(
        self,
        own: Tuning,
        rounds: Sequence[Tuning],
        options: Options,
        server: Server,
        candidates: Members,
    ) -> None:
        self.options, self.server, self.candidates = options, server, candidates
        self._experiment = partial(Experiment, own.name, round=own, sources=rounds)
        self._names: Counter[str] = Counter()

    @property
    def to_try(self) -> list[Candidate]:
        return [each for each in self.candidates if each.status == "try"]

    def _name(self, stem: str) -> str:
        """The same search gives the same names, which is all that resuming it takes."""
        self._names[stem] += 1
        return stem + f"-{self._names[stem]}" * (self._names[stem] > 1)

    def _arm(self, name: str, members: Members, base: Members = ()) -> Arm:
        """In the candidates' order, and with what they need. `base` is not counted as a member."""
        wanted = {*members, *base, *(need for each in members for need in each.needs)}
        whole = [each for each in self.candidates if each in wanted]
        names = [each.name for each in whole if each not in base]
        return Arm(name, self.server, [s for each in whole for s in each.settings], members=names)

    def screen(self, name: str, pool: Members, base: Members = (), size: int = 4) -> Experiment:
        """It has `size` times the set-ups of a comparison, or more if its rows need them."""
        rows = design(pool)
        arms = [
            self._arm(f"row{number}{side}", half, base)
            for number, row in enumerate(rows, 1)
            for side, half in zip("ab", row, strict=True)
        ]
        wanted = size * (self.options.setups or self.options.effort.setups)
        wanted = max(wanted, len(pool) + 2 * size) * (self.options.profile != "smoke")
        passes = max(math.ceil(wanted / len(rows)), 1)
        shape = Design(passes=passes, brief=True, short_trials=4)
        return self._experiment(self._name(name), arms, design=shape, contrasts={}, role="screen")

    def first_screens(self) -> list[Experiment]:
        """Under the user's load, then each other load for the candidates that it is meant for."""
        pool, options = self.to_try, self.options
        screens = [self.screen("screen", pool)] if pool else []
        other = "churn" if options.keep_alive else "open"
        loads: dict[str, Mapping[str, object]] = {
            other: {"keep_alive": not options.keep_alive, "pipeline": 1}
        }
        large, serves_large = _JSOND_LARGE if isinstance(self.server, Jsond) else ("", None)
        if path := options.large_path or large:
            plain = {"method": "GET", "body": "", "expect_body": "", "expect_status": 200}
            loads["large"] = {"path": path, "mix": [], "keep_alive": True, "pipeline": 1, **plain}
        for name, load in loads.items():
            meant = [
                c
                for c in pool
                if name == "open" or name in {subject_of(s).load for s in c.settings}
            ]
            if meant:
                made = self.screen(f"screen-{name}", meant, size=2)
                extra = [serves_large] if name == "large" and serves_large else []
                arms = [replace(side, settings=[*side.settings, *extra]) for side in made.arms]
                screens.append(
                    replace(made, arms=arms, traffic=Traffic.model_validate(load), subject=name)
                )
        return screens

    def compare(self, name: str, role: str, a: Members, b: Members) -> Experiment:
        arms = [self._arm("a", a), self._arm("b", b)]
        made = self._experiment(self._name(name), arms, role=role)
        if role in ("check", "guard"):  # these only choose, so they are short
            cheap = role == "check" and self.options.can.hold_many_arms
            return replace(
                made, design=Design(setups=8 if cheap else 6, brief=True, short_trials=4)
            )
        return made

    def confirm(self, members: Members, duet: bool) -> Experiment:
        shape = Design(setups=CONFIRMING_SETUPS if duet else None, solo=True, flame_graphs=True)
        return replace(self.compare("confirmed", "set", [], members), design=shape)

    def likely_rest(self) -> list[Experiment]:
        """Stand-ins for the steps that depend on results, to price them."""
        pool = self.to_try
        if not pool or self.options.profile == "smoke":
            return []
        guard = self.compare("guard", "guard", [], pool)
        rounds = sum(each.source == "round" for each in pool) > 1  # some are apt to breach a guard
        return [
            *[self.compare("check", "check", [], pool)]
            * math.ceil(len(pool) / (2 if rounds else 4)),
            *[guard, replace(guard, objective=P99)] * (1 + rounds),
            *[self.screen("screen", pool, size=2)] * rounds,
            *[self.compare("confirmed", "set", [], pool)] * (2 + 2 * rounds),
        ]
