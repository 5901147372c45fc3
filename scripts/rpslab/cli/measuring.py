"""What `run` and `tune` share: from parameters to stored runs, on one server or on several."""

import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from rpslab.chapters.agenda import Agenda
from rpslab.chapters.catalog import Entry, all_rounds
from rpslab.chapters.unused import refuse_unused
from rpslab.cli import renting, shared
from rpslab.cli.asking import agree_to_load
from rpslab.cli.aws import say
from rpslab.cli.output import Progress
from rpslab.errors import LabError
from rpslab.measure.hosts.awake import awake
from rpslab.measure.hosts.host import ConnectionLost
from rpslab.measure.hosts.lock import run_lock
from rpslab.measure.provenance import resumed_parameters
from rpslab.measure.servers.custom import choose_server, server_names
from rpslab.measure.session import open_session
from rpslab.measure.targets.choose import open_target
from rpslab.model.options import MAY_HOLD_SECRETS, Options, parse_options
from rpslab.root import data_folder
from rpslab.store.price_list import prices
from rpslab.store.runs import Run, open_run
from rpslab.store.writer import new_run_id
from rpslab.threads import together
from rpslab.tune.reading import tuning_files

# Measures one chapter, and returns why it failed; empty if it did not.
RunChapter = Callable[[Entry, Options, Progress], str]
Runner = Callable[[], AbstractContextManager[RunChapter]]  # one for each server's run


@dataclass
class Measured:
    """One server's run, as far as it got."""

    options: Options
    failed: dict[str, str] = field(default_factory=dict)  # by chapter: why

    @property
    def run(self) -> Run | None:
        data = data_folder(self.options.data)
        begun = (data / "runs" / self.options.run / "manifest.json").exists()
        return open_run(data, self.options.run, to_measure=True) if begun else None


def resumed(given: dict[str, object], run_id: str) -> tuple[Run, dict[str, object]]:
    earlier = open_run(data_folder(str(given.get("data", ""))), run_id, to_measure=True)
    return earlier, resumed_parameters(earlier.manifest, given) | {"run": earlier.id}


def checked_options(given: dict[str, object], entries: Sequence[Entry]) -> Options:
    """Whatever can be refused is refused here, before anything is installed, built or rented."""
    for entry in entries:
        if entry.parameters and len(entries) > 1:
            raise LabError(f"{entry.name} has a server and a load of its own. Run it by itself.")
        given = entry.parameters | given
    options = parse_options(given)
    if options.replay:
        raise LabError("This command measures. To replay stored runs, use `scripts/lab site`.")
    if len(server_names(options)) > 1 and not all(e.round and e.round.articles for e in entries):
        raise LabError("Only the articles chapter takes several servers. Give one --server.")
    known = ["all", "reboot", *(round.name for round in all_rounds())]
    for word in {*options.consent.replace(",", " ").split()}.difference(known):
        risky = ", ".join(round.name for round in all_rounds() if round.risk)
        raise LabError(f"There is nothing called {word!r} to consent to. Use all, reboot, {risky}.")
    earlier = Measured(options).run if options.run else None
    new = options.changed().keys() - (earlier.manifest.parameters if earlier else {}).keys()
    refuse_unused(new, [entry.round for entry in entries if entry.round])
    _refuse_unused_order(options)
    choose_server(options)
    _ = options.load, options.traffics, tuning_files(options), prices()
    return options


def _refuse_unused_order(options: Options) -> None:
    context = click.get_current_context(silent=True)
    if context and (options.target != "aws" or options.hosts):
        for flag in context.command.params:
            typed = context.get_parameter_source(flag.name or "") is ParameterSource.COMMANDLINE
            if typed and flag.name in renting.ORDER_FLAGS:
                raise LabError(
                    f"{flag.opts[0]} would have no effect: it is for instances that "
                    "--target aws rents. Leave it out."
                )


def check_outputs(options: Options, site_dir: str | None, no_site: bool) -> None:
    shared.check_writable(data_folder(options.data) / "runs", "--data")
    if no_site and site_dir:
        raise LabError("--site-dir would have no effect with --no-site. Leave one of them out.")
    if not no_site:
        from rpslab.site.build import site_folder  # slow to import

        shared.check_writable(site_folder(site_dir), "--site-dir")


def measure_chapters(
    options: Options,
    entries: Sequence[Entry],
    named: Sequence[str],
    order: dict[str, Any],
    yes: bool,
    runner: Runner,
) -> list[Measured]:
    one_run = partial(_one_run, entries, named, runner)
    if options.url:
        agree_to_load(options, yes)
    shared.prepare_this_machine(options, yes)
    with run_lock() if options.can.on_this_machine else awake():
        if not renting.must_rent(options):
            return [one_run(options.model_copy(update={"run": options.run or new_run_id()}))]
        with renting.servers(options, order, entries, yes) as (ready, lost):
            jobs = [partial(_one_of_several, one_run, each) for each in ready]
            unready = Measured(options.model_copy(update={"run": new_run_id()}), lost)
            try:
                return [*together(jobs), *[unready] * bool(lost)]
            except KeyboardInterrupt:
                for each in ready:
                    say(how_to_go_on(each))
                raise


def how_to_go_on(options: Options) -> str:
    """The command as it was typed, which has all that a run does not store; unless it is secret."""
    words = [*sys.argv[1:2], "--resume", options.run]
    typed = iter(sys.argv[2:])
    for word in typed:
        if word == "--resume":
            next(typed, None)
        elif not word.startswith("--resume="):
            words.append(word)
    where = " on a new stack, as a further instance" * (options.target == "aws")
    how = f"scripts/lab {shlex.join(words)}"
    if MAY_HOLD_SECRETS & options.changed().keys():
        how = f"give the same command, with --resume {options.run}"
    return f"Finished repeats are stored. To go on{where}: {how}"


def _one_of_several(one_run: Callable[[Options, str], Measured], options: Options) -> Measured:
    server = Path(options.hosts).stem
    try:
        measured = one_run(options, f"{server}: ")
    except LabError as error:
        measured = Measured(options, {server: str(error)})
    if measured.failed and measured.run:
        say(how_to_go_on(options))
    return measured


def _one_run(
    entries: Sequence[Entry],
    named: Sequence[str],
    runner: Runner,
    options: Options,
    prefix: str = "",
) -> Measured:
    target = open_target(options)  # asks for sudo's password now, while there is a terminal
    click.echo(f"{prefix}{options.run}: provisioning and building", err=True)
    for text in target.notes:
        click.echo(text, err=True)
    with open_session(target, options, choose_server(options), say) as session:
        session.provision(named)
        with session.planner() as planner:
            progress = Progress(Agenda(planner, entries).seconds, prefix)

    measured = Measured(options)
    try:
        with runner() as run_chapter:
            for entry in entries:
                progress.begin(entry.name)
                fault = run_chapter(entry, options, progress)
                progress.end("failed" if fault else "done")
                if fault:
                    measured.failed[entry.name] = fault
                    target.restore()
    except ConnectionLost as error:
        measured.failed[f"{prefix}the rest of {options.run}"] = str(error)
    except KeyboardInterrupt:
        say("\nStopping, and undoing the repeat in progress.")
        target.restore()
        say(how_to_go_on(options))
        raise
    return measured


def finish(
    runs: Sequence[Measured],
    options: Options,
    site_dir: str | None,
    no_site: bool,
    err: bool = False,
) -> None:
    """Build the site, and then report what failed."""
    if not no_site:
        from rpslab.site.build import build_site  # slow to import

        click.echo("\nBuilding the site", err=True)
        with run_lock() if options.can.on_this_machine else nullcontext():
            home = build_site(data_folder(options.data), site_dir)
        click.echo(f"The site is at {home}", err=err)
    if failed := [f"{what} failed: {why}" for each in runs for what, why in each.failed.items()]:
        raise LabError("\n".join(failed))
