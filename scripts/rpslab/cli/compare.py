"""`compare`: two server commands, head to head."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from rpslab.analysis.tables import load
from rpslab.chapters.unused import refuse_unused
from rpslab.cli import shared
from rpslab.cli.comparison_report import ComparisonReport
from rpslab.cli.output import Progress
from rpslab.cli.report import report_option, summary_option, write_report
from rpslab.errors import LabError
from rpslab.masking import masked_file
from rpslab.measure.duration import work_of
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.loop import measure
from rpslab.measure.servers.custom import command_server
from rpslab.measure.session import open_session
from rpslab.measure.targets.choose import open_target
from rpslab.model.abilities import abilities_of
from rpslab.model.arm import two_arms
from rpslab.model.experiment import COMPARE, Design, Experiment
from rpslab.model.options import parse_options
from rpslab.model.setting import Setting
from rpslab.root import data_folder
from rpslab.store.writer import new_run_id
from rpslab.user_text import read_user_text

EXIT_CODES = {"fail": 3, "undecided": 4}
LARGEST_KEPT_FILE = 1_000_000


def _knob(text: str) -> Setting:
    parts = re.fullmatch(r"\s*([\w.-]+)(?:\s+([^=\s]+))?\s*=\s*([ -~]*?)\s*", text)
    if not parts:
        raise LabError(f"{text!r} is not a knob. Write congestion=cubic, or 'sysctl NAME=VALUE'.")
    kind, name = ("sysctl", parts[1]) if not parts[2] and "." in parts[1] else parts.group(1, 2)
    return knob_for(Setting(kind=kind, name=name or "", value=parts[3])).setting


def _kept(paths: Sequence[str], in_full: bool) -> dict[str, str]:
    """Numbered, since the two files are often called the same."""
    files = {}
    for number, path in enumerate(map(Path, paths), 1):
        try:
            name = re.sub(r"[^\w.-]", "-", path.name)
            text = read_user_text(path.expanduser(), LARGEST_KEPT_FILE)
            files[f"{number}-{name}.txt"] = text if in_full else masked_file(text)
        except LabError as error:
            raise LabError(f"Cannot keep {path}: {error}") from None
    return files


@click.command()
@click.option("--a", "command_a", metavar="CMD", required=True, help="The yardstick.")
@click.option("--b", "command_b", metavar="CMD", required=True, help="The challenger.")
@shared.service_option
@click.option("--stock", is_flag=True, help="Start from the articles' host, not from this one.")
@click.option("--knob", "knobs", metavar="KNOB=VALUE", multiple=True, help="Set it for A and B.")
@click.option("--keep", metavar="FILE", multiple=True, help="Store this config file's numbers.")
@click.option("--fail-below", metavar="PERCENT", help="Exit 3 on a larger loss, 4 if undecided.")
@summary_option
@report_option
@click.option("--json", "as_json", is_flag=True, help="Print the row as JSON.")
@shared.target_options
@shared.effort_options
@shared.data_option
@shared.yes_option
def compare(
    command_a: str,
    command_b: str,
    stock: bool,
    knobs: Sequence[str],
    keep: Sequence[str],
    summary: Any,
    report_file: Path | None,
    as_json: bool,
    yes: bool,
    **flags: Any,
) -> int:
    """Compare two servers, by their rate or another --objective.

    {host}, {port} and {workers} in a command are filled in. On the local target they run as a
    duet, each in its own namespace; `-p duet false` interleaves them.
    """
    given = shared.given_parameters(flags)
    is_local = abilities_of(str(given.get("target", "local"))).on_this_machine
    duet = is_local and "services" not in given
    if is_local:
        start_from = given.setdefault("start_from", "articles" if stock else "host")
        if stock and start_from != "articles":
            raise LabError("--stock means `-p start_from articles`. Give only one of them.")
    options = parse_options({"duet": duet, "run": new_run_id()} | given)
    refuse_unused(given, None)
    shared.check_writable(data_folder(options.data) / "runs", "--data")
    a, b = (command_server(command, options, options.duet) for command in (command_a, command_b))
    settings, kept, _ = list(map(_knob, knobs)), _kept(keep, options.store_in_full), options.load
    arms, design = two_arms(a, settings, settings, b), Design(solo=True, flame_graphs=True)
    traffic, *more = options.traffics
    if more:
        raise LabError("compare takes one --traffic. Run it once for each.")
    experiment = Experiment(
        COMPARE,
        COMPARE,
        arms,
        traffic,
        design=design,
        role=COMPARE,
        subject=COMPARE,
    )
    shared.prepare_this_machine(options, yes)
    target = open_target(options)
    for text in target.notes:
        click.echo(text, err=True)
    progress = Progress({})
    with open_session(target, options, b, progress.report) as session:
        with session.planner() as planner:
            for setting in planner.here(settings):
                if why := planner.obstacle(setting, b):
                    raise LabError(f"Cannot set {setting}: {why}. Leave that --knob out.")
            if (planned := planner.plan(experiment)).plan.not_run:
                raise LabError(f"Cannot compare them here: {planned.plan.reason}.")
            progress.seconds[COMPARE] = work_of([planned], options).seconds()
        session.check_server(a, name="a")
        session.provision([COMPARE], arm="b")
        if kept:
            session.writer.add_setup(f"{COMPARE}/kept/files", kept)
        progress.begin(COMPARE)
        measure(session, [experiment])
        progress.end("done")
    report = ComparisonReport(load(options.data, options.run), options.fail_below)
    click.echo(json.dumps(report.row, indent=2)) if as_json else report.show()
    if summary:
        summary.write(report.markdown())
    if report_file:
        write_report(report_file, [report.page()])
    return EXIT_CODES.get(report.row["gate"], 0)
