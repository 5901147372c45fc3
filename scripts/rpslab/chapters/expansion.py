"""From a declared round to the plain experiments that it calls for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from rpslab.chapters.round import Round, Variant
from rpslab.measure.load.kinds import generator_for
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.custom import named_server, rival_names, server_names
from rpslab.measure.servers.jsond import Jsond
from rpslab.model.arm import Arm, Point, two_arms
from rpslab.model.experiment import Design, Experiment
from rpslab.model.objective import P99
from rpslab.model.options import Options
from rpslab.model.setting import Setting, Tuning, needs_of
from rpslab.model.traffic import Traffic
from rpslab.model.traffic_files import read_traffic

PROFILED = Design(solo=True, flame_graphs=True)
JSOND_AS_SHIPPED = [Setting(kind="server-flag", name="backend", value="io_uring")]


def expand(
    own: Round, tunings: Sequence[Tuning], server: Server, options: Options
) -> list[Experiment]:
    """All but planted costs and the steps of a search, which depend on what was measured."""
    experiments = [
        *_articles(own, server, options),
        *_comparisons(own, tunings, server, options.variants),
        *(_ladder(own, tunings, server, options.variants) if own.climb else ()),
        *(_field(own, tunings, server) if own.rivals is not None else ()),
        *_sweeps(own, server),
    ]
    asked = (_under(kind, each, options) for kind in options.traffics for each in experiments)
    return list({each.name: each for each in asked}.values())


def _under(kind: Traffic, experiment: Experiment, options: Options) -> Experiment:
    """Other traffic, or another objective, makes it another question, with a name of its own."""
    if "name" in experiment.traffic.model_fields_set:  # it has chosen its traffic itself
        return experiment
    end = "" if kind.name == "full-load" else f"-under-{kind.name}"
    end += "" if options.objective in ("", "rate") else f"-by-{options.objective}"
    contrasts = experiment.contrasts
    return replace(
        experiment,
        name=experiment.name + end,
        traffic=kind.under(experiment.traffic),
        contrasts=contrasts and {name + end: arms for name, arms in contrasts.items()},
        role="variant" if end and experiment.role == "round" else experiment.role,
    )


def _knobs(tunings: Sequence[Tuning]) -> list[Setting]:
    # Not layered yet: a knob for local and its twin for real hosts may share a key.
    return [setting for tuning in tunings for setting in tuning.knobs]


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "own"


def _comparisons(
    own: Round, tunings: Sequence[Tuning], server: Server, variants: bool
) -> Iterator[Experiment]:
    needs = needs_of(own, tunings)

    def ask(name: str, role: str, variant: Variant) -> Experiment:
        under = [t for t in tunings if t in needs or (variant.tuned and t.ladder and t != own)]
        a = [*_knobs(under), *(own.against if own.brief else ()), *variant.against]
        on_top = [t for t in tunings if t.ladder and variant.whole_ladder]
        design = Design(
            method=variant.method or own.method,
            setups=variant.setups,
            solo=variant.solo,
            flame_graphs=variant.solo and not variant.load.model_fields_set and not own.brief,
            brief=own.brief,
            if_short=2 if own.brief else 3,
            shares=own.name if own.brief else "",
        )
        return Experiment(
            own.name,
            name,
            two_arms(server, a, [*a, *_knobs(on_top), *variant.knobs]),
            read_traffic(variant.traffic).under(variant.load) if variant.traffic else variant.load,
            design=design,
            sources=[*under, *on_top, own],
            role=role,
            subject=own.name,
            round=own,
        )

    if own.knobs:
        yield ask(own.name, "round", Variant(knobs=own.knobs, against=own.against, solo=True))
    for kind in own.traffic if variants else ():
        under_it = Variant(knobs=own.knobs, against=own.against, traffic=kind)
        yield ask(f"{own.name}-under-{kind}", "variant", under_it)
    for name, variant in (own.variants if variants or own.brief else {}).items():
        yield from (ask(each, "variant", variant) for each in _repeats(name, variant))
    for name, control in own.controls.items():
        role = "control" if control.knobs else "a-a"
        yield from (ask(each, role, control) for each in _repeats(name, control))


def _repeats(name: str, variant: Variant) -> list[str]:
    return [f"{name}-{n + 1:02d}" for n in range(variant.repeat)] if variant.repeat > 1 else [name]


def _ladder(
    own: Round, tunings: Sequence[Tuning], server: Server, leave_one_out: bool
) -> Iterator[Experiment]:
    """Each tuning on top of those before it, then all against none, then all but one."""
    steps = [tuning for tuning in tunings if tuning.ladder]
    start = [setting for tuning in steps for setting in tuning.against]
    ask = partial(Experiment, own.name, round=own, sources=steps)

    def arms(a: Sequence[Tuning], b: Sequence[Tuning]) -> list[Arm]:
        return two_arms(server, [*start, *_knobs(a)], [*start, *_knobs(b)])

    for n, step in enumerate(steps):
        before, after = steps[:n], steps[: n + 1]
        name, shared = f"step-{step.name}", Design(shares=own.name)  # a step's B is the next's A
        yield ask(name, arms(before, after), design=shared, role="step", subject=step.name)
    yield ask("all", arms([], steps), design=PROFILED, role="ladder", subject=own.name)
    for left in steps if leave_one_out else []:
        rest = [t for t in steps if t != left and left not in needs_of(t, tunings)]
        yield ask(f"without-{left.name}", arms(steps, rest), role="without", subject=left.name)


def _entrants(chosen: Server, rivals: Sequence[str]) -> dict[str, Server]:
    """jsond first, then the rivals, then the user's own server; by a name fit for a folder."""
    field = {name: named_server(name) for name in ("jsond", *rivals)}
    twin = field.get(chosen.name)
    same_folder = getattr(twin, "folder", None) == getattr(chosen, "folder", "")
    if not isinstance(chosen, Jsond) and not same_folder:
        field[f"own-{chosen.name}" if twin else chosen.name] = chosen
    return {_slug(name): server for name, server in field.items()}


def _field(own: Round, tunings: Sequence[Tuning], chosen: Server) -> Iterator[Experiment]:
    """Each server stock against tuned, and each tuned server against tuned jsond."""
    steps = [tuning for tuning in tunings if tuning.ladder]
    tuned = _knobs(steps)
    field = _entrants(chosen, rival_names() if own.rivals == "all" else own.rivals or ())
    for name, server in field.items():
        ask = partial(Experiment, own.name, subject=name, round=own, sources=steps)
        design = partial(Design, brief=True, shares=name)
        yield ask(name, two_arms(server, [], tuned), design=design(solo=True), role="tuned")
        if name != "jsond":
            arms = two_arms(field["jsond"], tuned, tuned, server)
            yield ask(f"{name}-against-jsond", arms, design=design(), role="versus")
            for kind, load in own.rival_loads.items():
                arms = two_arms(field["jsond"], JSOND_AS_SHIPPED, [], server)
                short = Design(brief=True, if_short=1)
                yield ask(f"{name}-{kind}", arms, load, design=short, bare=True, role="rival")


def _articles(own: Round, chosen: Server, options: Options) -> Iterator[Experiment]:
    """A rate for each server at each step. They go round by round, set-up by set-up."""
    servers = [chosen, *map(named_server, server_names(options)[1:])] if own.articles else []
    design = Design("sweep", setups=6 if len(servers) == 1 else 3, shares=own.name)
    lengths = {"duration", "warmup"} if options.profile == "smoke" or options.duration else None
    for name, article in own.articles.items():
        traffic = Traffic(**article.load.model_dump(exclude_unset=True, exclude=lengths))
        for server in servers if options.article in (name, "both") else ():
            knobs = list(article.start)
            for number, step in enumerate(article.steps):
                knobs = [*knobs, *step.knobs]
                yield Experiment(
                    own.name,
                    f"{name}-{_slug(server.name)}-{number}",
                    [Arm("a", server, knobs, point=Point(series=name, x=number))],
                    traffic,
                    design=design,
                    contrasts={},
                    bare=True,
                    sources=[own],
                    role="cell",
                    subject=step.name,
                    round=own.model_copy(update={"articles": {}}),  # the arm says it all
                )


def _sweeps(own: Round, server: Server) -> Iterator[Experiment]:
    for name, sweep in own.sweeps.items():
        arms = []
        for label, point in sweep.points.items():
            whole = {"flags": sweep.flags | point.flags, "series": point.series or sweep.series}
            arms.append(Arm(label, server, point.knobs, point=point.model_copy(update=whole)))
        yield Experiment(
            own.name,
            name,
            arms,
            objective=P99 if sweep.generator == "oha" else None,  # its rate is what was asked for
            design=Design("sweep", brief=True),
            contrasts=sweep.contrasts,
            generator=sweep.generator,
            bare=not generator_for(sweep.generator).loads_the_server,
            sources=[own],
            role="sweep",
            subject=own.name,
            round=own.model_copy(update={"sweeps": {}}),  # the arms say it all
        )
