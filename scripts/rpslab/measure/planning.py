"""What an experiment comes to on one testbed: which knobs can be set, and by which method."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rpslab.chapters.round import Setting, layered
from rpslab.measure.knobs.kinds import effective, knob_for
from rpslab.measure.load.kinds import generator_for
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.jsond import Jsond
from rpslab.measure.targets.base import Target, Testbed
from rpslab.measure.trials.arms import Arm
from rpslab.model.experiment import Arm, Experiment
from rpslab.model.options import Options
from rpslab.store.records import Plan, StoredArm, StoredRound, StoredSetting
from rpslab.store.scrub import without_secrets

BRIEF_SECONDS, BRIEF_SETUPS = 1, 6
SHORT_SECONDS = 0.4
MOST_WORKERS_A_CPU = 4


@dataclass(frozen=True)
class PlannedExperiment:
    experiment: Experiment
    plan: Plan  # as it is stored, so without the request's secrets
    arms: list[Arm]  # those that can be measured
    short_trials: int = 0  # in each interleaved set-up, in place of four whole ones

    @property
    def folder(self) -> str:
        return f"{self.plan.chapter}/{self.plan.name}"


def _stored(settings: Sequence[Setting]) -> list[StoredSetting]:
    return [StoredSetting(**setting.model_dump(exclude_none=True)) for setting in settings]


def _reasons(left_out: dict[str, str]) -> str:
    keys_by_reason = defaultdict(list)
    for key, reason in left_out.items():
        keys_by_reason[reason].append(key)
    if len(keys_by_reason) == 1 and len(left_out) > 1:
        return next(iter(keys_by_reason))  # the plan lists the knobs
    return "; ".join(f"{', '.join(keys)}: {reason}" for reason, keys in keys_by_reason.items())


class Planner:
    """It only reads. The testbed is one that no arm uses, so it shows the host as found.

    With no testbed, as for a quote before hosts are rented, it takes every knob to work.
    """

    def __init__(
        self,
        options: Options,
        server: Server,
        target: Target | None = None,
        bed: Testbed | None = None,
    ) -> None:
        self.options, self.server, self.target, self.bed = options, server, target, bed
        self.local = options.target == "local"
        self._probes: dict[tuple[Setting, Server | None], str] = {}
        self._obstacles: dict[Server, str] = {}

    def probe(self, setting: Setting, server: Server) -> str:
        knob = knob_for(setting)
        key = setting, server if knob.scope == "process" else None
        if key not in self._probes:
            self._probes[key] = (
                knob.probe(self.bed, server) if self.bed else knob.bar(self.local, server)
            )
        return self._probes[key]

    def stock(self, server: Server, bare: bool = False) -> list[Setting]:
        constructed = self.target.stock if self.target and not bare else ()
        return layered(server.stock, (s for s in constructed if not self.probe(s, server)))

    def here(self, settings: Sequence[Setting]) -> list[Setting]:
        elsewhere = "real" if self.local else "local"
        return layered(effective(s, self.local) for s in settings if s.only != elsewhere)

    def obstacle(self, setting: Setting, server: Server, experiment: Experiment) -> str:
        """Why an arm cannot have this setting; empty if it can."""
        if setting in self.stock(server, experiment.bare):
            return ""
        return (
            self.probe(setting, server)
            or (knob_for(setting).pointless(self.bed) if self.bed else "")
            or self._missing_consent(setting, experiment)
        )

    def _missing_consent(self, setting: Setting, experiment: Experiment) -> str:
        if self.local:
            return ""
        knob = knob_for(setting)
        owners = [round for round in experiment.sources if setting in round.settings]
        risky = [round.name for round in owners if round.risk or knob.risky]
        disposable = self.target.disposable if self.target else self.options.target == "aws"
        wanted = []
        if risky and not disposable and not any(map(self.options.consents_to, risky)):
            wanted.append(risky[0])
        if knob.scope == "boot" and not self.options.consents_to("reboot"):
            wanted.append("reboot")
        return f"it needs your consent: add `--consent {','.join(wanted)}`" if wanted else ""

    def _missing(self, server: Server) -> str:
        if server not in self._obstacles:
            self._obstacles[server] = server.obstacle(self.bed.server) if self.bed else ""
        return self._obstacles[server]

    def as_found(self, setting: Setting) -> bool:
        knob = knob_for(setting)
        read = knob.read(self.bed) if self.bed else None
        return self.bed is not None and read is not None and knob.holds(self.bed, read)

    def in_stock(self, setting: Setting) -> bool:
        """By the value that is in force there, which the constructed stock may have changed."""
        given = {each.key: each.value for each in self.stock(self.server)}
        return (
            given[setting.key] == setting.value if setting.key in given else self.as_found(setting)
        )

    def plans(
        self, experiments: Sequence[Experiment], first_order: int = 0
    ) -> list[PlannedExperiment]:
        return [self.plan(each, order) for order, each in enumerate(experiments, first_order)]

    def plan(self, experiment: Experiment, order: int = 0) -> PlannedExperiment:
        sides = experiment.sides
        servers = [side.server or self.server for side in sides]
        missing = next(filter(None, map(self._missing, servers)), "")
        wanted = [self.here(side.settings) for side in sides]
        # A knob that one arm cannot set is dropped from all with that server, or labels would lie.
        dropped = {
            (server, setting.key): why
            for server, settings in zip(servers, wanted, strict=True)
            for setting in settings
            if (why := missing or self.obstacle(setting, server, experiment))
        }
        arms: list[Arm] = []
        for side, server, own in zip(sides, servers, wanted, strict=True):
            kept = [setting for setting in own if (server, setting.key) not in dropped]
            arms.append(self._arm(experiment, side, server, kept))
        meant_to_differ = {s.key for own in wanted for s in own if any(s not in w for w in wanted)}
        left_out = {
            key: why for (_, key), why in dropped.items() if key in meant_to_differ or len(arms) < 2
        }
        unfit = self._unfit_points(experiment, arms) if experiment.method == "sweep" else {}

        outcome: dict[str, str] = {}
        if reason := missing or experiment.nothing_to_compare:
            outcome = {"not_run": "skipped", "reason": reason}
        elif len(unfit) == len(arms):
            outcome = {"not_run": "skipped", "reason": next(iter(unfit.values()))}
        elif experiment.method != "sweep" and len(sides) == 2 and not sides[0].server:
            outcome = self._pointless(sides, arms, meant_to_differ, left_out)

        unfair = self._unfair_in_duet(arms) if experiment.method in (None, "duet") else ""
        method = "interleaved" if unfair else experiment.method or "duet"
        generator = generator_for(experiment.generator)
        stock, round = self.stock(servers[-1], experiment.bare), experiment.round
        default_contrast = {experiment.name: ("a", "b")}
        plan = Plan(
            chapter=experiment.chapter,
            name=experiment.name,
            role=experiment.role,
            subject=experiment.subject,
            order=order,
            method=method,
            why_interleaved=unfair,
            generator=experiment.generator,
            judged_by=generator.judged_by,
            setups=self._setups(experiment, method),
            arms=[
                _described(arm, side, generator.length, unfit.get(arm.name, ""))
                for arm, side in zip(arms, sides, strict=True)
            ],
            contrasts=default_contrast
            if experiment.contrasts is None
            else {**experiment.contrasts},
            round=round and StoredRound(**round.model_dump(mode="json", exclude_unset=True)),
            needed=_stored([s for s in arms[-1].settings if s in {*experiment.needed} - {*stock}]),
            left_out=left_out,
            no_claim=self.no_claim(),
        ).model_copy(update=outcome)
        short = experiment.short_trials * (method == "interleaved" and self._can_be_short(arms))
        return PlannedExperiment(
            experiment, plan, [arm for arm in arms if arm.name not in unfit], short
        )

    def _arm(
        self, experiment: Experiment, side: Arm, server: Server, settings: list[Setting]
    ) -> Arm:
        options, point = self.options, side.point
        flags = point.flags if generator_for(experiment.generator).loads_the_server else {}
        own = [Setting(kind="server-flag", name=name, value=str(v)) for name, v in flags.items()]
        brief = experiment.brief and options.profile == "quick" and not options.duration
        load = {"duration": BRIEF_SECONDS} if brief else {}
        changes = {**load, **experiment.load, **(point.load.given if point.load else {})}
        return Arm(
            side.name,
            server,
            layered(self.stock(server, experiment.bare), settings, own),
            options.load.model_copy(update=changes),
            point,
        )

    def _pointless(
        self,
        sides: Sequence[Arm],
        arms: Sequence[Arm],
        meant_to_differ: set[str],
        left_out: dict[str, str],
    ) -> dict[str, str]:
        """Why two arms that should differ would be alike here; nothing if they would not."""
        if list(sides[0].settings) == list(sides[1].settings):
            return {}
        if meant_to_differ == left_out.keys():
            reason = _reasons(left_out) or "its knobs are all meant for another kind of target"
            return {"not_run": "skipped", "reason": reason}
        differing = set(arms[0].settings) ^ set(arms[1].settings)
        one_sided = len({setting.key for setting in differing}) == len(differing)
        if one_sided and (self.bed or not differing) and all(map(self.as_found, differing)):
            reason = f"{', '.join(sorted(meant_to_differ - left_out.keys()))}: already so here"
            return {"not_run": "already-set", "reason": reason}
        return {}

    def _unfit_points(self, experiment: Experiment, arms: Sequence[Arm]) -> dict[str, str]:
        """Why each of these points of a sweep cannot be measured here."""
        loads_the_server = generator_for(experiment.generator).loads_the_server
        unfit = {}
        for arm in arms:
            point, workers = arm.point, arm.point.flags.get("workers")
            jsonds_own = loads_the_server and (point.flags or point.traffic)
            if jsonds_own and not isinstance(arm.server, Jsond):
                unfit[arm.name] = f"it needs jsond's own flags, and the server is {arm.server.name}"
            elif not self.bed:
                continue
            elif isinstance(workers, int) and workers > MOST_WORKERS_A_CPU * len(
                self.bed.server.cpus
            ):
                unfit[arm.name] = (
                    f"more than {MOST_WORKERS_A_CPU} workers for each of the server's CPUs"
                )
            elif point.client_hosts > len(self.bed.clients):
                unfit[arm.name] = (
                    "it needs more client hosts than this testbed has: "
                    "use --target ssh or --target aws, with several clients"
                )
        if unfit and len(arms) - len(unfit) == 1:  # one point is no curve
            return dict.fromkeys([arm.name for arm in arms], next(iter(unfit.values())))
        return unfit

    def no_claim(self) -> str:
        if self.options.profile == "smoke":
            return "a smoke run shows that the chapter works, and claims nothing"
        return self.target.no_claim if self.target else ""

    def _unfair_in_duet(self, arms: Sequence[Arm]) -> str:
        if not (self.target.can_duet if self.target else self.local):
            return "a real host holds one arm at a time"
        for arm in arms:
            if arm.load.delay_ms or arm.load.loss_percent:
                return "a paused arm's packets and timers would run on through the delay or loss"
            if not arm.server.duet:
                shared = "the arms may share a back end" if arm.server.services else ""
                why = shared or "two copies of the server may not be able to run at once"
                return f"{why} (`-p duet true` says otherwise)"
            for setting in arm.settings:
                if not knob_for(setting).fair_in_duet:
                    return f"a duet is not fair to {setting}"
        return ""

    def _can_be_short(self, arms: Sequence[Arm]) -> bool:
        """More turns in the same time pay only where an arm starts and settles at once."""
        slow = any(a.server.warmup or a.load.delay_ms or a.load.loss_percent for a in arms)
        return (
            self.local and self.options.profile == "quick" and not (self.options.duration or slow)
        )

    def _setups(self, experiment: Experiment, method: str) -> int:
        effort, pairs = self.options.effort, 1 if method == "sweep" else len(experiment.sides) // 2
        usual = effort.interleaved_setups if method == "interleaved" else effort.setups
        own = experiment.setups or (BRIEF_SETUPS if experiment.brief else None)
        return pairs * (
            experiment.passes
            or self.options.setups
            or (own if self.options.profile == "quick" else None)
            or usual
        )


def _described(arm: Arm, side: Arm, length: float, left_out: str) -> StoredArm:
    load = without_secrets(arm.load)
    return StoredArm(
        name=arm.name,
        server=arm.server.name,
        command=arm.server.template,
        knobs=_stored(arm.settings),
        services=list(arm.server.services),
        members=list(side.members),
        load=load.model_copy(update={"duration": load.duration * length}),
        left_out=left_out,
        **arm.point.model_dump(include={"series", "x", "flags", "traffic", "client_hosts"}),
    )
