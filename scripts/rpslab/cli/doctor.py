"""`doctor`: what a host can do, and how to let it do more."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import click

from rpslab.chapters.catalog import read_catalog
from rpslab.cli import shared
from rpslab.cli.output import print_table
from rpslab.errors import LabError
from rpslab.measure.hosts.fingerprint import take_fingerprint
from rpslab.measure.hosts.packages import TOOLS
from rpslab.measure.hosts.prerequisites import install_command, missing_here, vital_among
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.planning import Planner
from rpslab.measure.servers.custom import choose_server
from rpslab.measure.targets.choose import open_target
from rpslab.measure.targets.local import require_linux
from rpslab.model.options import Options

Finding = tuple[str, str]


def _programs() -> Iterator[Finding]:
    require_linux()
    missing = missing_here()
    yield "programs", ", ".join(name for name in TOOLS if name not in missing)
    for name in missing:
        yield name, f"missing, so {TOOLS[name].without or 'nothing can be measured'}"
    if missing and install_command(missing):
        yield "to install", f"`scripts/lab run` offers to, or as root: {install_command(missing)}"
    if vital := vital_among(missing):
        raise LabError(f"The other checks need {', '.join(vital)}. Install that, and ask again.")


def _testbed(options: Options) -> Iterator[Finding]:
    target, server = open_target(options), choose_server(options)
    with target.session(), target.testbed() as bed:
        for role, endpoint in [("server", bed.server), *(("client", c) for c in bed.clients)]:
            host = take_fingerprint(endpoint.host, endpoint.nic, endpoint.cpus)
            driver = host.nic.get("driver", "unknown driver")
            yield role, f"{host.processor}, CPUs {endpoint.cpu_list}, Linux {host.kernel}, {driver}"
        for text in filter(None, [*target.notes, target.no_claim]):
            yield "limit", text
        if obstacle := server.obstacle(bed.server):
            raise LabError(f"{obstacle}.")
        planner = Planner(options, server, target, bed)
        yield "delay and loss", f"no; {planner.no_path}" if planner.no_path else "yes"
        for entry in read_catalog():
            knobs = planner.here(entry.round.knobs) if entry.round else []
            refused = [
                why
                for knob in knobs
                if (why := planner.probe(knob, server) or knob_for(knob).pointless(bed))
            ]
            if knobs:
                able = "no" if len(refused) == len(knobs) else "in part" if refused else "yes"
                yield entry.name, "; ".join([able, *dict.fromkeys(refused)])


@click.command()
@shared.target_options
def doctor(**flags: Any) -> None:
    """Say what this machine, or the given hosts, can measure."""
    options = shared.options_from(flags)
    findings: list[Finding] = []
    try:
        for finding in chain(_programs() if options.can.on_this_machine else (), _testbed(options)):
            findings.append(finding)  # one by one, to keep those before a failure
    finally:
        if findings:
            print_table(["check", "finding"], findings)
