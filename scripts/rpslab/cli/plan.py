"""`plan`: what a run would change, without changing it."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from statistics import mode
from typing import Any

import click

from rpslab.analysis.resolution import smallest_effect, spread
from rpslab.analysis.tables import load
from rpslab.analysis.verdicts import FEWEST_SETUPS
from rpslab.chapters.agenda import Agenda
from rpslab.chapters.catalog import Entry, read_catalog
from rpslab.chapters.runner import chapters_to_run
from rpslab.cli import renting, shared
from rpslab.cli.aws import order_options
from rpslab.cli.measuring import checked_options
from rpslab.measure.duration import work_of
from rpslab.measure.hosts.lock import Measuring
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.planning import PlannedExperiment, Planner
from rpslab.measure.schedule import SHORT_SECONDS
from rpslab.measure.servers.custom import choose_server
from rpslab.measure.targets.aws.prices import listed_cost
from rpslab.measure.targets.choose import open_target
from rpslab.measure.targets.local import this_machine
from rpslab.model.options import Options, parse_options
from rpslab.model.setting import Setting


def _say(text: str, depth: int) -> None:
    indent = "  " * depth
    click.echo(textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent + "  "))


def _changes(planner: Planner, planned: PlannedExperiment) -> list[str]:
    """Each knob that any arm moves from stock: its value in arm A, then its other values."""
    arms, bare = planned.arms, planned.experiment.bare
    moved: dict[str, Setting] = {
        setting.key: setting
        for arm in arms
        for setting in arm.settings
        if setting not in planner.stock(arm.server, bare)
    }
    lines = []
    for key, setting in moved.items():
        knob = knob_for(setting)
        values = [next((s.value for s in arm.settings if s.key == key), None) for arm in arms]
        found = knob.read(planner.bed) if None in values and planner.bed else None
        first, *others = dict.fromkeys(found or "unset" if v is None else v for v in values)
        if key == "server-flag burn":
            others = ["sized during the run"]
        change = f"-> {', '.join(others)}" if others else "in every server"
        lines.append(f"{key}: {first} {change} ({knob.scope})")
    return lines


def _describe(planner: Planner, planned: PlannedExperiment) -> None:
    plan = planned.plan
    if plan.not_run:
        _say(f"{plan.name}: {plan.not_run} ({plan.reason})", 1)
        return
    points = f" of {len(planned.arms)} points" if plan.method == "sweep" else ""
    seconds = SHORT_SECONDS if planned.short_trials else plan.a.load.duration
    _say(f"{plan.name}: {plan.setups} {plan.method} repeats{points}, trials of {seconds:g} s", 1)
    if plan.why_interleaved and planner.can.hold_many_arms:
        _say(f"Interleaved, since {plan.why_interleaved}.", 2)
    for line in _changes(planner, planned):
        _say(line, 2)
    for key, reason in (
        plan.left_out | {a.name: a.left_out for a in plan.arms if a.left_out}
    ).items():
        _say(f"{key}: left out ({reason})", 2)


def _as_step(planned: PlannedExperiment) -> dict[str, object]:
    plan = planned.plan
    stock = planned.arms[-1].server.stock if planned.arms else ()
    knobs = [s for s in (planned.arms[-1].settings if planned.arms else ()) if s not in stock]
    return plan.model_dump(
        include={"chapter", "name", "subject", "method", "setups", "left_out"}
    ) | {
        "knobs": [setting.model_dump(exclude={"only"}) for setting in knobs],
        "skipped": plan.reason,
    }


@contextmanager
def planner_for(options: Options, yes: bool) -> Iterator[Planner]:
    """On the hosts if they can be had. Without them, it takes every knob to work."""
    server = choose_server(options)
    if renting.must_rent(options):
        yield Planner(options, server)
        return
    shared.prepare_this_machine(options, yes)
    target = open_target(options)
    with ExitStack() as stack:
        try:
            stack.enter_context(target.session())
        except Measuring:
            click.echo("A run is measuring, so no setting is probed: some may not work.", err=True)
            yield Planner(options, server, target)
        else:
            yield Planner(options, server, target, stack.enter_context(target.testbed()))


def _describe_all(planner: Planner, agenda: Agenda, entries: Sequence[Entry]) -> None:
    for entry in entries:
        chapter, plans = entry.name, agenda.plans[entry.name]
        click.echo(chapter)
        for name, risk in _risks(plans).items():
            _say(f"Risk: {risk}" if name == chapter else f"Risk, from {name}: {risk}", 1)
        for planned in plans:
            _describe(planner, planned)
        if entry.round and entry.round.search:
            _say("Checks, guards and a confirmation follow, by what the screens find.", 1)
        elif not plans:
            _say("Its round declares nothing, so only its notebook knows what it measures.", 1)


def _risks(plans: Sequence[PlannedExperiment]) -> dict[str, str]:
    """Of the chapter's own round, and of each other whose knobs it sets."""
    return {
        round.name: round.risk
        for each in plans
        for round in each.experiment.sources
        if round.name == each.plan.chapter
        or any({*round.knobs} & {*arm.settings} for arm in each.experiment.arms)
        if round.risk
    }


def _resolution(options: Options, agenda: Agenda) -> Iterator[str]:
    lab, machine = load(options.data), this_machine() if options.can.on_this_machine else None
    plans = [each for plans in agenda.plans.values() for each in plans if not each.plan.not_run]
    for method in ("duet", "interleaved"):
        alike = [p for p in plans if p.plan.method == method and p.plan.contrasts]
        if not alike or (setups := mode(each.plan.setups for each in alike)) < FEWEST_SETUPS:
            continue
        deviation, whose = spread(lab, method, options.target, machine)
        if not deviation:
            yield f"No {method} comparison on this target is stored, so its resolution is unknown."
            continue
        now, more = (smallest_effect(deviation, count) for count in (setups, 4 * setups))
        minutes = 4 * work_of(alike, options).seconds() / len(alike) / 60
        yield (
            f"{setups} {method} repeats should find an effect of {now:.1%}, going by {whose}. "
            f"One of {more:.1%} takes `-p setups {4 * setups}`, and {minutes:.0f} min a comparison."
        )


@click.command()
@click.argument("chapters", nargs=-1, metavar="[CHAPTER]...")
@click.option("--json", "as_json", is_flag=True, help="Print one object.")
@shared.target_options
@shared.effort_options
@shared.server_options
@shared.data_option
@shared.yes_option
@order_options
def plan(chapters: Sequence[str], as_json: bool, yes: bool, **flags: Any) -> None:
    """Show what `run` would change, with each round's risk, time and price. No knob is written."""
    order = {name: flags.pop(name) for name in renting.ORDER_FLAGS}
    given = shared.given_parameters(flags)
    profile = parse_options(given).profile
    entries = chapters_to_run(read_catalog(), chapters, profile)
    options = checked_options({"variants": bool(chapters) or profile == "full"} | given, entries)
    with planner_for(options, yes) as planner:
        if renting.must_rent(options):
            made = renting.rental(options, order, entries, may_reboot=True)
            planner, agenda, minutes = made.planner, made.agenda, made.order.minutes
            usd, skipped = listed_cost(made.order), made.skipped
        else:
            agenda = Agenda(planner, entries)
            minutes, usd, skipped = max(round(agenda.total.seconds() / 60), 1), 0, []
        if not as_json:
            _describe_all(planner, agenda, entries)
    reboots = agenda.total.reboots
    if as_json:
        steps = [_as_step(each) for plans in agenda.plans.values() for each in plans]
        said = {"minutes": minutes, "usd": usd, "reboots": reboots, "skipped": skipped}
        click.echo(json.dumps(said | {"steps": steps}, indent=2))
        return
    click.echo()
    for text in (*skipped, *_resolution(options, agenda)):
        _say(text, 0)
    click.echo(
        f"About {minutes} min"
        + f" and ${usd or 0:.2f} at list prices" * bool(usd)
        + f", with {reboots} reboots of each server" * bool(reboots)
        + ", in network namespaces that are removed afterwards" * planner.can.hold_many_arms
        + "."
    )
