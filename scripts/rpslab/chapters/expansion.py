"""From a declared round to all the experiments that it calls for."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from rpslab.chapters.round import Point, Round, Setting, Variant
from rpslab.errors import LabError
from rpslab.measure.load.kinds import generator_for
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.custom import named_server, rival_names, server_names
from rpslab.measure.servers.jsond import Jsond
from rpslab.model.experiment import Arm, Experiment, two_arms
from rpslab.model.options import Options

UNCALIBRATED = Setting(kind="server-flag", name="burn", value="1")


def expand(
    own: Round, rounds: Sequence[Round], server: Server, options: Options
) -> list[Experiment]:
    """All but those of a search, which depend on the host and on each other."""
    variants = options.variants
    return [
        *_articles(own, server, options),
        *_comparisons(own, rounds, variants),
        *(_ladder(own, rounds, leave_one_out=variants) if own.climb else ()),
        *(_field(own, rounds, server) if own.rivals is not None else ()),
        *_sweeps(own),
        *_planted(own),
    ]


def needs_of(round: Round, rounds: Sequence[Round]) -> list[Round]:
    """All that the round needs, directly or not, in notebook order."""
    names = set(round.needs)
    if unknown := names - {other.name for other in rounds}:
        raise LabError(f"{round.name} needs {min(unknown)}, and no chapter has that round.")
    for other in reversed(rounds):
        if other.name in names:
            names.update(other.needs)
    return [other for other in rounds if other.name in names]


def knobs_of(rounds: Sequence[Round]) -> list[Setting]:
    # Not layered yet: a knob for local and its twin for real hosts may share a key.
    return [setting for round in rounds for setting in round.knobs]


def _comparisons(own: Round, rounds: Sequence[Round], variants: bool) -> Iterator[Experiment]:
    needs = needs_of(own, rounds)

    def ask(name: str, role: str, variant: Variant) -> Experiment:
        under = [r for r in rounds if r in needs or (variant.tuned and r.ladder and r != own)]
        a = [*knobs_of(under), *(own.against if own.brief else ()), *variant.against]
        on_top = [r for r in rounds if r.ladder and variant.whole_ladder]
        return Experiment(
            own.name,
            name,
            role,
            two_arms(a, [*a, *knobs_of(on_top), *variant.knobs]),
            subject=own.name,
            round=own,
            sources=[*under, *on_top, own],
            needed=knobs_of(under),
            load=variant.load.given,
            method=variant.method or own.method,
            setups=variant.setups,
            solo=variant.solo,
            profile=variant.solo and not variant.load.given and not own.brief,
            brief=own.brief,
            short_trials=8 if own.brief else 12,
            shares=own.name if own.brief else "",
        )

    if own.knobs:
        yield ask(own.name, "round", Variant(knobs=own.knobs, against=own.against, solo=True))
    for name, variant in (own.variants if variants or own.brief else {}).items():
        yield from (ask(each, "variant", variant) for each in _repeats(name, variant))
    for name, control in own.controls.items():
        role = "control" if control.knobs else "a-a"
        yield from (ask(each, role, control) for each in _repeats(name, control))


def _repeats(name: str, variant: Variant) -> list[str]:
    return [f"{name}-{n + 1:02d}" for n in range(variant.repeat)] if variant.repeat > 1 else [name]


def _ladder(own: Round, rounds: Sequence[Round], leave_one_out: bool) -> Iterator[Experiment]:
    """Each round on top of those before it, then all against none, then all but one."""
    rungs = [round for round in rounds if round.ladder]
    start = [setting for round in rungs for setting in round.against]
    ask = partial(Experiment, own.name, round=own, sources=rungs)

    def sides(a: Sequence[Round], b: Sequence[Round]) -> list[Arm]:
        return two_arms([*start, *knobs_of(a)], [*start, *knobs_of(b)])

    for n, rung in enumerate(rungs):
        yield ask(f"step-{rung.name}", "step", sides(rungs[:n], rungs[: n + 1]), rung.name)
    yield ask("all", "ladder", sides([], rungs), own.name, solo=True, profile=True)
    for left in rungs if leave_one_out else []:
        rest = [r for r in rungs if r != left and left not in needs_of(r, rounds)]
        yield ask(f"without-{left.name}", "without", sides(rungs, rest), left.name)


def _entrants(chosen: Server, rivals: Sequence[str]) -> dict[str, Server]:
    """jsond first, then the rivals, then the user's own server; by a name fit for a folder."""
    field = {name: named_server(name) for name in ("jsond", *rivals)}
    twin = field.get(chosen.name)
    same_folder = getattr(twin, "folder", None) == getattr(chosen, "folder", "")
    if not isinstance(chosen, Jsond) and not same_folder:
        field[f"own-{chosen.name}" if twin else chosen.name] = chosen
    return {re.sub(r"[^a-z0-9]+", "-", n.lower()).strip("-") or "own": s for n, s in field.items()}


def _field(own: Round, rounds: Sequence[Round], chosen: Server) -> Iterator[Experiment]:
    """Each server stock against tuned, and each tuned server against tuned jsond."""
    rungs = [round for round in rounds if round.ladder]
    tuned = knobs_of(rungs)
    field = _entrants(chosen, rival_names() if own.rivals == "all" else own.rivals or ())
    for name, server in field.items():
        ask = partial(
            Experiment, own.name, subject=name, round=own, sources=rungs, brief=True, shares=name
        )
        yield ask(name, "tuned", two_arms([], tuned, [server, server]), solo=True)
        if name != "jsond":
            sides = two_arms(tuned, tuned, [field["jsond"], server])
            yield ask(f"{name}-against-jsond", "versus", sides)


def _articles(own: Round, chosen: Server, options: Options) -> Iterator[Experiment]:
    """A rate for each server at each step. They go round by round, set-up by set-up."""
    servers = [chosen, *map(named_server, server_names(options)[1:])] if own.articles else []
    for name, article in own.articles.items():
        for server in servers if options.article in (name, "both") else ():
            slug, knobs = re.sub(r"[^a-z0-9]+", "-", server.name.lower()), list(article.start)
            whole = options.profile == "smoke" or options.duration
            for number, step in enumerate(article.steps):
                knobs = [*knobs, *step.knobs]
                yield Experiment(
                    own.name,
                    f"{name}-{slug}-{number}",
                    "cell",
                    [Arm("a", knobs, server, Point(series=name, x=number))],
                    subject=step.name,
                    contrasts={},
                    round=own.model_copy(update={"articles": {}}),  # the arm says it all
                    sources=[own],
                    bare=True,
                    load=article.load.model_dump(
                        exclude_unset=True, exclude={"duration", "warmup"} if whole else None
                    ),
                    method="sweep",
                    setups=6 if len(servers) == 1 else 3,
                    shares=own.name,
                )


def _sweeps(own: Round) -> Iterator[Experiment]:
    for name, sweep in own.sweeps.items():
        sides = []
        for label, point in sweep.points.items():
            whole = {"flags": sweep.flags | point.flags, "series": point.series or sweep.series}
            sides.append(Arm(label, point.knobs, point=point.model_copy(update=whole)))
        yield Experiment(
            own.name,
            name,
            "sweep",
            sides,
            subject=own.name,
            contrasts=sweep.contrasts,
            round=own.model_copy(update={"sweeps": {}}),  # the arms say it all
            sources=[own],
            bare=not generator_for(sweep.generator).loads_the_server,
            generator=sweep.generator,
            method="sweep",
            brief=True,
        )


def _planted(own: Round) -> Iterator[Experiment]:
    for percent in map(str, own.planted_percents):
        sides = two_arms([], [UNCALIBRATED])
        yield Experiment(
            own.name, f"planted-{percent}", "planted", sides, percent, round=own, setups=16
        )
