"""The experiments of a search, each declared as any other is."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

from rpslab.analysis.long_paths import needs_a_longer_path
from rpslab.measure.planning import Planner
from rpslab.model.arm import Arm
from rpslab.model.catalogue import known
from rpslab.model.experiment import Design, Experiment
from rpslab.model.objective import P99
from rpslab.model.setting import Tuning
from rpslab.model.traffic import Traffic, TrafficParameters
from rpslab.model.traffic_files import built_in_traffic
from rpslab.tune.candidate import Candidate
from rpslab.tune.design import design
from rpslab.tune.reach import meant_for

Members = Sequence[Candidate]
LinesByTraffic = list[tuple[Traffic, Members]]

CONFIRMING_SETUPS = 12
ONE_CLIENT = Traffic(connections=1, pipeline=1, rate=0, burst=0, pause_ms=0)
# Where the user's own clients or path are replaced by a built-in kind's.
_CLIENTS_AND_PATH = {
    *("delay_ms", "loss_percent", "mbit", "mtu", "rate", "pause_ms", "burst", "upload_kb"),
    *("keep_alive", "pipeline", "objective"),
}


class Stages:
    def __init__(
        self, own: Tuning, rounds: Sequence[Tuning], planner: Planner, candidates: Members
    ) -> None:
        """The planner's testbed is needed only until this returns."""
        self.options, self.server, self.candidates = planner.options, planner.server, candidates
        self.own_traffic = self.options.traffics
        self.traffic_is_given = bool(self.options.traffic) or self.options.load.has_path
        trying = [each for each in candidates if each.status == "try"]
        self.lines = [each for each in trying if each.shipped and not each.judged_with]
        self.new = [each for each in trying if not each.shipped]
        holding = {each.name for each in rounds if each.holds_packets}
        self.suspects = [c for c in self.new if c.source == "round" and c.key in holding]
        self.for_long_paths = [c for c in self.new if c.source == "round" and self._too_near(c)]
        self.machine_wide = [
            each
            for each in candidates
            if each.status == "needs-host" and (facts := known(each.key))
            if facts.evidence and facts.evidence.raising_only and self.server.is_ours
        ]
        self._trying = trying
        self._unsent = {
            name: planner.cannot_send(planner.addressed(self.whole(self._kind(name)), self.server))
            for name in {name for each in candidates if each.shipped for name in meant_for(each)}
        }
        self._experiment = partial(Experiment, own.name, round=own, sources=rounds)
        self._names: Counter[str] = Counter()

    def whole(self, traffic: Traffic) -> Traffic:
        return self.options.load.under(traffic)

    def _too_near(self, tuning: Candidate) -> bool:
        """Whether all that it sets is meant for clients further off than the search's own."""
        own = self.whole(self.own_traffic[0])
        keys = (setting.key for setting in tuning.settings)
        return all(needs_a_longer_path([key], own.delay_ms, own.loss_percent) for key in keys)

    def _likely_pool(self) -> Members:
        """A suspect is apt to breach its guard, and so to take no part in the screen."""
        return [each for each in self.new if each not in (*self.suspects, *self.for_long_paths)]

    def _kind(self, name: str) -> Traffic:
        """A built-in kind, with the user's own request."""
        usual = TrafficParameters().model_dump(include=_CLIENTS_AND_PATH)
        return Traffic(**usual).under(built_in_traffic()[name])

    def why_not_sent(self, kind: str) -> str:
        return self._unsent[kind]

    def meant_traffic(self, lines: Members) -> LinesByTraffic:
        """The kinds that these lines are meant for, beyond the user's own traffic."""
        own = {self.whole(each).kind for each in self.own_traffic}
        names = dict.fromkeys(name for line in lines for name in meant_for(line))
        return [
            (self._kind(name), [line for line in lines if name in meant_for(line)])
            for name in names
            if name not in own and not self._unsent[name]
        ]

    def lines_by_traffic(self) -> LinesByTraffic:
        """The kinds that mostly wait come first: they are quick, and have the large effects."""
        others = [] if self.traffic_is_given else self.meant_traffic(self.lines)
        own: LinesByTraffic = [(each, self.lines) for each in self.own_traffic if self.lines]
        return sorted([*own, *others], key=lambda each: self.is_screened(each[0]))

    def is_screened(self, traffic: Traffic) -> bool:
        """Where a path or a pause bounds a reply, one line's effect hides another's."""
        whole = self.whole(traffic)
        return not (whole.has_path or whole.pause_ms or whole.burst)

    def _name(self, stem: str) -> str:
        """The same search gives the same names, which is all that resuming it takes."""
        self._names[stem] += 1
        return f"{stem}-{self._names[stem]}" if self._names[stem] > 1 else stem

    def _arm(self, name: str, members: Members, base: Members = ()) -> Arm:
        """In the candidates' order, and with what they need. `base` is not counted as a member."""
        wanted = {*members, *base}
        wanted |= {need for each in wanted for need in each.needs}
        settings = [s for c in self._trying for s in (c.settings if c in wanted else c.without)]
        # A line that only ever comes with another would take half of that one's effect.
        counted = {each for each in wanted if each not in base and not each.judged_with}
        names = [each.name for each in self._trying if each in counted]
        return Arm(name, self.server, settings, members=names)

    def screen(self, name: str, pool: Members, base: Members = (), size: int = 4) -> Experiment:
        """It has `size` times the set-ups of a comparison, or more if its rows need them."""
        rows = design(pool)
        arms = [
            self._arm(f"row{number}{side}", half, base)
            for number, row in enumerate(rows, 1)
            for side, half in zip("ab", row, strict=True)
        ]
        wanted = max(size * (self.options.setups or self.options.effort.setups), len(pool) + 6)
        passes = 1 if self.options.profile == "smoke" else math.ceil(wanted / len(rows))
        shape = Design(passes=passes, brief=True, if_short=1)
        return self._experiment(
            self._name(name), arms, self.own_traffic[0], design=shape, contrasts={}, role="screen"
        )

    def line_screen(self, traffic: Traffic, lines: Members) -> Experiment:
        size = 2 if traffic in self.own_traffic else 1
        made = self.screen(f"screen-{self.whole(traffic).kind}", lines, size=size)
        return replace(made, traffic=traffic)

    def rough_look(self, traffic: Traffic, groups: Sequence[Members]) -> Experiment:
        """Stock goes first and last, since the machine's speed may change in between."""
        arms = [self._arm(f"arm{n}", group) for n, group in enumerate([[], *groups, []])]
        name = self._name(f"rough-{self.whole(traffic).kind}")
        shape, short = Design("sweep", passes=1), traffic.under(Traffic(duration=0.4))
        return self._experiment(name, arms, short, design=shape, contrasts={}, role="line")

    def each_against(
        self, stem: str, traffic: Traffic, lines: Members, base: Members
    ) -> list[Experiment]:
        """Their contrasts are in the order of `lines`."""
        stem = f"{stem}-{self.whole(traffic).kind}"
        if self.is_screened(traffic):
            pairs = (self.compare(f"{stem}-{c.name}", "line", base, [*base, c]) for c in lines)
            return [replace(each, traffic=traffic) for each in pairs]
        name = self._name(stem)
        arms = [self._arm("without", base), *(self._arm(c.name, [c], base) for c in lines)]
        contrasts = {f"{name}-{line.name}": ("without", line.name) for line in lines}
        shape = Design("sweep", brief=True)
        return [
            self._experiment(name, arms, traffic, design=shape, contrasts=contrasts, role="line")
        ]

    def compare(self, name: str, role: str, a: Members, b: Members) -> Experiment:
        """Those that only choose are short."""
        many = role == "check" and self.options.can.hold_many_arms
        shape = Design(setups=8 if many else 6, brief=True, if_short=1)
        shape = shape if role in ("check", "guard", "line") else Design()
        # Those that are measured together have the chosen set in common, so it starts only once.
        shares = role if role in ("check", "yardstick") else ""
        return self._experiment(
            self._name(name),
            [self._arm("a", a), self._arm("b", b)],
            self.own_traffic[0],
            design=replace(shape, shares=shares),
            role=role,
        )

    def confirm(self, members: Members, duet: bool) -> Experiment:
        """Where nothing new joins the user's lines, it only describes them, and is short."""
        shape = Design(setups=CONFIRMING_SETUPS if duet else None, solo=True, flame_graphs=True)
        if not self.new:
            shape = Design(brief=True, if_short=2, solo=True, flame_graphs=True)
        return replace(self.compare("confirmed", "set", [], members), design=shape)

    def likely_after(
        self,
        lines_left: LinesByTraffic,
        repeats: LinesByTraffic | None = None,
        new_too: bool = True,
    ) -> list[Experiment]:
        """What is still to come, to price it. Stand-ins take the place of the later steps."""
        spare = copy(self)  # so that the real steps keep their names
        spare._names = Counter()
        likely = list(spare.first_steps(lines_left))
        likely += [e for each in repeats or () for e in spare.each_against("drop", *each, [])]
        likely += spare.first_of_the_new() if new_too else []
        pool = self._likely_pool()
        if not self._trying or self.options.profile == "smoke":
            return likely
        confirm = spare.confirm([*self.lines, *pool], duet=True)
        if not pool:
            return [*likely, confirm]
        guard, check = (spare.compare(role, role, [], pool) for role in ("guard", "check"))
        rounds = sum(each.source == "round" for each in pool) > 1  # most of those gain a little
        return [
            *likely,
            *[check] * math.ceil(len(pool) / (1.5 if rounds else 4)),
            *[guard, replace(guard, objective=P99)],
            *[spare.compare("yardstick", "yardstick", [], pool)] * (2 * rounds),
            confirm,
        ]

    def first_of_the_new(self) -> list[Experiment]:
        pool = self._likely_pool()
        alone = (self.compare("guard-light-load", "guard", [], [c]) for c in self.suspects)
        quiet = [replace(each, traffic=each.traffic.under(ONE_CLIENT)) for each in alone]
        return [*quiet, self.screen("screen", pool)] if pool else quiet

    def first_steps(self, lines_left: LinesByTraffic) -> Iterator[Experiment]:
        for traffic, lines in lines_left:
            if self.is_screened(traffic):
                yield self.line_screen(traffic, lines)
            else:
                yield from self.each_against("lines", traffic, lines, [])
