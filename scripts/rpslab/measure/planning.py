"""What an experiment comes to on one testbed: which knobs can be set, and by which method."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rpslab.measure.knobs.kinds import effective, knob_for
from rpslab.measure.load.generator import Generator
from rpslab.measure.load.kinds import generator_for, generator_name
from rpslab.measure.path.relay import obstacle
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.jsond import Jsond
from rpslab.measure.targets.base import Target, Testbed
from rpslab.model.arm import Arm
from rpslab.model.experiment import Design, Experiment
from rpslab.model.objective import OBJECTIVES, Objective
from rpslab.model.options import Options
from rpslab.model.setting import Setting, Tuning, layered
from rpslab.model.traffic import PATH_PARAMETERS, Traffic
from rpslab.store.records import Plan, StoredArm, StoredRound, StoredSetting
from rpslab.store.scrub import without_secrets

BRIEF_SECONDS, BRIEF_SETUPS = 1, 6
MOST_WORKERS_A_CPU = 4
MOST_BRISK_CONNECTIONS = 256
MOST_SIDE_BY_SIDE, MOST_MBIT_SIDE_BY_SIDE = 16, 4000


@dataclass(frozen=True)
class PlannedExperiment:
    experiment: Experiment
    plan: Plan  # as it is stored, so without the request's secrets
    arms: list[Arm]  # those that can be measured, each with all its settings and its traffic
    short_trials: bool = False  # if it is interleaved
    arms_stay_up: bool = False  # between the trials of a set-up
    brisk: bool = False  # a duet of half the usual length, with no warm-up

    @property
    def folder(self) -> str:
        return f"{self.plan.chapter}/{self.plan.name}"


def _reasons(left_out: dict[str, str]) -> str:
    keys_by_reason = defaultdict(list)
    for key, reason in left_out.items():
        keys_by_reason[reason].append(key)
    if len(keys_by_reason) == 1 and len(left_out) > 1:
        return next(iter(keys_by_reason))  # the plan lists the knobs
    return "; ".join(f"{', '.join(keys)}: {reason}" for reason, keys in keys_by_reason.items())


def _skipped(reason: str) -> dict[str, str]:
    return {"not_run": "skipped", "reason": reason}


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
        self.can = target.can if target else options.can
        self._probes: dict[tuple[Setting, Server | None], str] = {}
        self._obstacles: dict[Server, str] = {}

    def out_of_reach(self, setting: Setting, server: Server) -> str:
        endpoint = self.bed.server if self.bed else None
        return server.cannot_take(setting, knob_for(setting).scope, endpoint)

    def probe(self, setting: Setting, server: Server) -> str:
        if why := self.out_of_reach(setting, server):
            return why
        knob = knob_for(setting)
        key = setting, server if knob.scope == "process" else None
        if key not in self._probes:
            self._probes[key] = (
                knob.probe(self.bed, server) if self.bed else knob.bar(self.can, server)
            )
        return self._probes[key]

    def stock(self, server: Server, bare: bool = False) -> list[Setting]:
        constructed = self.target.stock if self.target and not bare else ()
        return layered(server.stock, (s for s in constructed if not self.probe(s, server)))

    def here(self, settings: Sequence[Setting]) -> list[Setting]:
        return layered(effective(s) for s in settings if self.can.is_meant(s))

    def obstacle(
        self, setting: Setting, server: Server, sources: Sequence[Tuning] = (), bare: bool = False
    ) -> str:
        """Why an arm cannot have this setting; empty if it can."""
        if setting in self.stock(server, bare):
            return ""
        return (
            self.probe(setting, server)
            or (knob_for(setting).pointless(self.bed) if self.bed else "")
            or self._missing_consent(setting, sources)
        )

    def _missing_consent(self, setting: Setting, sources: Sequence[Tuning]) -> str:
        if not self.can.change_the_machine:
            return ""
        knob = knob_for(setting)
        risky = [t.name for t in sources if setting in t.settings and (t.risk or knob.risky)]
        wanted = []
        if risky and not self.can.disposable and not any(map(self.options.consents_to, risky)):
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

    def no_claim(self) -> str:
        if self.options.profile == "smoke":
            return "a smoke run shows that the chapter works, and claims nothing"
        return self.target.no_claim if self.target else ""

    def plans(
        self, experiments: Sequence[Experiment], first_order: int = 0
    ) -> list[PlannedExperiment]:
        return [self.plan(each, order) for order, each in enumerate(experiments, first_order)]

    def plan(self, experiment: Experiment, order: int = 0) -> PlannedExperiment:
        options, design = self.options, experiment.design
        traffic = self._traffic(experiment)
        objective = experiment.objective or OBJECTIVES[traffic.usual_objective]
        sender = experiment.generator or options.generator or generator_name(traffic)
        generator = generator_for(sender)
        arms, differing, left_out = self._settable(experiment)
        arms = [self._whole(arm, traffic, generator, experiment.bare) for arm in arms]

        unfit = self._unfit_points(arms, generator) if design.method == "sweep" else {}
        outcome: dict[str, str] = {}
        lacking = (
            self._missing(arm.server)
            or self.cannot_send(arm.traffic)
            or generator.cannot_send(arm.traffic)
            for arm in arms
        )
        if missing := next(filter(None, lacking), ""):
            outcome = _skipped(missing)
        elif len(unfit) == len(arms):
            outcome = _skipped(next(iter(unfit.values())))
        elif design.method != "sweep" and len(arms) == 2 and arms[0].server is arms[1].server:
            outcome = self._pointless(experiment, arms, differing, left_out)

        may_duet = design.method in (None, "duet")
        one_at_a_time = self._one_at_a_time(arms)
        unfair = (one_at_a_time or _upset_by_pauses(arms, objective, generator)) if may_duet else ""
        method = "interleaved" if unfair else design.method or "duet"
        short = method == "interleaved" and self._can_be_short(arms)
        if brisk := method == "duet" and self._is_brisk(experiment, arms):
            arms = [arm.lasting(arm.traffic.duration / 2) for arm in arms]
        contrasts, round = experiment.contrasts, experiment.round
        plan = Plan(
            chapter=experiment.chapter,
            name=experiment.name,
            role=experiment.role,
            subject=experiment.subject,
            order=order,
            method=method,
            why_interleaved=unfair,
            side_by_side=0 if one_at_a_time else self._side_by_side(arms),
            generator=sender,
            judged_by=objective.name,
            setups=self._setups(design, method, len(arms), short),
            arms=[_stored(arm, unfit.get(arm.name, "")) for arm in arms],
            contrasts={experiment.name: ("a", "b")} if contrasts is None else {**contrasts},
            round=round and StoredRound(**round.model_dump(mode="json", exclude_unset=True)),
            left_out=left_out,
            no_claim=self.no_claim(),
        ).model_copy(update=outcome)
        # Nothing forbids two copies, so an interleaved arm can wait idle for its next trial.
        stay_up = may_duet and not one_at_a_time
        fit = [arm for arm in arms if arm.name not in unfit]
        return PlannedExperiment(experiment, plan, fit, short, stay_up, brisk)

    def cannot_send(self, traffic: Traffic) -> str:
        """Why this testbed cannot give an arm its traffic; empty if it can."""
        if parameter := PATH_PARAMETERS.get(traffic.path):
            what = "takes an upload" if traffic.upload_kb else "gives a large reply"
            parameter = parameter.replace("huge", "large")
            return (
                f"the traffic {traffic.name} needs a path that {what}: add `-p {parameter} /PATH`"
            )
        return self.no_path.rstrip(".") if traffic.has_path else ""

    @cached_property
    def no_path(self) -> str:
        """Why no delay, loss or bandwidth can be emulated here; empty if they can."""
        clients, server = (self.bed.clients, self.bed.server) if self.bed else ((), None)
        return next(filter(None, (obstacle(client, server) for client in clients)), "")

    def addressed(self, traffic: Traffic, server: Server) -> Traffic:
        """With the user's or the server's own path in place of {large} and the like, if any."""
        if traffic.path not in PATH_PARAMETERS:
            return traffic
        path = self.options.path_for(traffic.path) or server.paths.get(traffic.path, traffic.path)
        method, body = ("POST", "x") if traffic.upload_kb else ("GET", "")
        plain = Traffic(mix=[], pipeline=1, expect_body="", expect_status=200)
        return traffic.under(plain, Traffic(path=path, method=method, body=body))

    def _side_by_side(self, arms: Sequence[Arm]) -> int:
        """How many of these arms may run at the same moment; 0 if each needs the cores."""
        if not all(arm.traffic.mostly_waits for arm in arms):
            return 0
        mbit = max(arm.traffic.mbit or 1000 for arm in arms)
        most = min(MOST_SIDE_BY_SIDE, int(MOST_MBIT_SIDE_BY_SIDE / mbit))
        return most if most > 1 else 0

    def _traffic(self, experiment: Experiment) -> Traffic:
        options = self.options
        brief = experiment.design.brief and options.profile == "quick" and not options.duration
        traffic = options.load.under(experiment.traffic)
        # A trial that waits holds only a few requests, so it is never cut.
        if brief and not traffic.mostly_waits:
            return traffic.under(Traffic(duration=BRIEF_SECONDS), experiment.traffic)
        return traffic

    def _settable(self, experiment: Experiment) -> tuple[list[Arm], set[str], dict[str, str]]:
        """The arms with only the settings that can be made here; the knobs in which they were
        meant to differ; and why any of those was left out."""
        arms = [replace(arm, settings=self.here(arm.settings)) for arm in experiment.arms]
        # A knob that one arm cannot set is dropped from all with that server, or labels would lie.
        dropped = {
            (arm.server, setting.key): why
            for arm in arms
            for setting in arm.settings
            if (
                why := self._missing(arm.server)
                or self.obstacle(setting, arm.server, experiment.sources, experiment.bare)
            )
        }
        in_all = set.intersection(*(set(arm.settings) for arm in arms)) if arms[1:] else set()
        differing = {s.key for arm in arms for s in arm.settings if s not in in_all}
        kept = [
            replace(arm, settings=[s for s in arm.settings if (arm.server, s.key) not in dropped])
            for arm in arms
        ]
        return kept, differing, {key: why for (_, key), why in dropped.items() if key in differing}

    def _whole(self, arm: Arm, traffic: Traffic, generator: Generator, bare: bool) -> Arm:
        flags = arm.point.flags if generator.loads_the_server else {}
        own = [Setting(kind="server-flag", name=name, value=str(v)) for name, v in flags.items()]
        traffic = traffic.under(arm.point.load)
        if traffic.path in PATH_PARAMETERS:
            traffic, own = (
                self.addressed(traffic, arm.server),
                [*own, *arm.server.serves_paths_with],
            )
        return replace(
            arm,
            settings=layered(self.stock(arm.server, bare), arm.settings, own),
            traffic=traffic.under(Traffic(duration=traffic.duration * generator.length)),
        )

    def _pointless(
        self,
        experiment: Experiment,
        arms: Sequence[Arm],
        meant_to_differ: set[str],
        left_out: dict[str, str],
    ) -> dict[str, str]:
        """Why two arms that should differ would be alike here; nothing if they would not."""
        if list(experiment.arms[0].settings) == list(experiment.arms[1].settings):
            return {}
        if meant_to_differ == left_out.keys():
            return _skipped(
                _reasons(left_out) or "its settings are all meant for another kind of target"
            )
        differing = set(arms[0].settings) ^ set(arms[1].settings)
        one_sided = len({setting.key for setting in differing}) == len(differing)
        if one_sided and (self.bed or not differing) and all(map(self.as_found, differing)):
            reason = f"{', '.join(sorted(meant_to_differ - left_out.keys()))}: already so here"
            return {"not_run": "already-set", "reason": reason}
        return {}

    def _unfit_points(self, arms: Sequence[Arm], generator: Generator) -> dict[str, str]:
        """Why each of these points of a sweep cannot be measured here."""
        unfit = {arm.name: why for arm in arms if (why := self._unfit(arm, generator))}
        if unfit and len(arms) - len(unfit) == 1:  # one point is no curve
            return dict.fromkeys([arm.name for arm in arms], next(iter(unfit.values())))
        return unfit

    def _unfit(self, arm: Arm, generator: Generator) -> str:
        point, workers = arm.point, arm.point.flags.get("workers")
        jsonds_own = generator.loads_the_server and (point.flags or point.traffic)
        if jsonds_own and not isinstance(arm.server, Jsond):
            return f"it needs jsond's own flags, and the server is {arm.server.name}"
        if not self.bed:
            return ""
        if isinstance(workers, int) and workers > MOST_WORKERS_A_CPU * len(self.bed.server.cpus):
            return f"that is over {MOST_WORKERS_A_CPU} workers for each of the server's CPUs"
        if point.client_hosts > len(self.bed.clients):
            return (
                "it needs more client hosts than this testbed has: "
                "use --target ssh or --target aws, with several clients"
            )
        return ""

    def _one_at_a_time(self, arms: Sequence[Arm]) -> str:
        """Why these arms cannot be up together; empty if they can."""
        if not self.can.hold_many_arms:
            return "a real host holds one server at a time"
        for arm in arms:
            if not arm.server.duet:
                shared = "the two servers may share a back end" if arm.server.services else ""
                why = shared or "two copies of the server may not be able to run at once"
                return f"{why} (`-p duet true` says otherwise)"
            for setting in arm.settings:
                if knob_for(setting).scope not in ("process", "namespace"):
                    return f"a duet is not fair to {setting}"
        return ""

    def _can_be_short(self, arms: Sequence[Arm]) -> bool:
        """More trials in the same time pay only where an arm starts and settles at once."""
        slow = any(a.server.warmup or a.traffic.has_path or a.traffic.pause_ms for a in arms)
        throttled = any(knob_for(s).needs_long_trials for arm in arms for s in arm.settings)
        return self._usual_length and not (slow or throttled)

    @property
    def _usual_length(self) -> bool:
        options = self.options
        return self.can.hold_many_arms and options.profile == "quick" and not options.duration

    def _is_brisk(self, experiment: Experiment, arms: Sequence[Arm]) -> bool:
        """Whether every connection is open and at full speed within a few turns."""
        own_length = "duration" in experiment.traffic.model_fields_set
        return (self._usual_length and not own_length) and all(
            isinstance(arm.server, Jsond)
            and (arm.traffic.scheme, arm.traffic.path) == ("http", "/json")
            and arm.traffic.connections <= MOST_BRISK_CONNECTIONS
            and not (arm.traffic.warmup or arm.traffic.mix)
            for arm in arms
        )

    def _setups(self, design: Design, method: str, arms: int, short: bool) -> int:
        effort, pairs = self.options.effort, 1 if method == "sweep" else arms // 2
        usual = effort.interleaved_setups if method == "interleaved" else effort.setups
        own = design.setups or (BRIEF_SETUPS if design.brief else None)
        return pairs * (
            design.passes
            or self.options.setups
            or (own if own and self.options.profile == "quick" else usual)
            * (design.if_short if short else 1)
        )


def _upset_by_pauses(arms: Sequence[Arm], objective: Objective, generator: Generator) -> str:
    for setting in (s for arm in arms for s in arm.settings if knob_for(s).gains_from_pauses):
        return f"a duet is not fair to {setting}"
    if any(arm.traffic.has_path for arm in arms):
        return "a paused server's packets and timers would run on through the delay or loss"
    if not objective.fair_in_duet:
        return f"a duet's pauses would distort {objective.words}"
    can_pause = all(generator.can_pause(arm.traffic) for arm in arms)
    return "" if can_pause else f"a duet's pauses would upset {generator.program}"


def _stored(arm: Arm, left_out: str) -> StoredArm:
    return StoredArm(
        name=arm.name,
        server=arm.server.name,
        command=arm.server.template,
        knobs=[StoredSetting(**each.model_dump(exclude_none=True)) for each in arm.settings],
        services=list(arm.server.services),
        members=list(arm.members),
        load=without_secrets(arm.traffic),
        left_out=left_out,
        **arm.point.model_dump(include={"series", "x", "flags", "traffic", "client_hosts"}),
    )
