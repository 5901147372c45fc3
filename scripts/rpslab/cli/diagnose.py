"""`diagnose`: which limits a live server hits."""

import json
import shlex
import shutil
import sys
import textwrap
from dataclasses import asdict
from pathlib import Path

import click

# This command may run on a busy host, so it imports nothing that is slow to load.
from rpslab.cli.report import Report, report_option, write_report
from rpslab.errors import LabError
from rpslab.tune.diagnose.diagnosing import diagnose_port
from rpslab.tune.diagnose.result import Diagnosis
from rpslab.tune.diagnose.writing import (
    SUGGESTED,
    TRAFFIC,
    about_setting,
    check_folder,
    write_findings,
)


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), required=True, help="The server's TCP port.")
@click.option("--host", metavar="HOST", help="Watch this host over SSH (default: this machine).")
@click.option("--seconds", type=click.IntRange(1, 900), default=60, help="Default: 60.")
@click.option("--out", metavar="DIR", help=f"Write {TRAFFIC} and {SUGGESTED} here.")
@click.option("--json", "as_json", is_flag=True, help="Print one object.")
@report_option
def diagnose(
    port: int,
    host: str | None,
    seconds: int,
    out: str | None,
    as_json: bool,
    report_file: Path | None,
) -> None:
    """Watch a running server, and name the limits that it hits.

    It sends no load, changes nothing, and needs no root.
    """
    if host is None and sys.platform != "linux":
        raise LabError("Only a Linux host can be watched. Name one with --host.")
    folder = None if out is None else Path(out).expanduser()
    if folder:
        check_folder(folder)
    click.echo(f"Watching port {port} for {seconds} s.", err=True)
    found = diagnose_port(port, host, seconds)
    if as_json:
        click.echo(json.dumps(asdict(found), indent=2))
    else:
        _print_diagnosis(found)
    if report_file:
        write_report(report_file, [_as_report(found)])
    if folder:
        write_findings(folder, found)
        click.echo(f"\nWrote {folder / TRAFFIC} and {folder / SUGGESTED}.", err=as_json)
        click.echo(_next_step(folder, found), err=as_json)


def _as_report(found: Diagnosis) -> Report:
    names = "; ".join(limit.name for limit in found.limits) or "none that could be seen"
    rows = [
        [each.name, each.evidence, each.advice, ", ".join(map(" = ".join, each.suggested.items()))]
        for each in found.limits
    ]
    traffic = ", ".join(f"{name} = {json.dumps(value)}" for name, value in found.traffic.items())
    return Report(
        f"What limits the server on port {found.port}",
        [f"The limits that it hit: {names}.", *found.notes],
        table_title="Each limit, most costly first",
        table=[["Limit", "Evidence", "Advice", "Try"], *rows],
        facts=[
            ("Watched", f"For {found.seconds:.0f} s, with no load sent"),
            ("Traffic", traffic or "None was seen"),
            *((f"Not seen: {each.what}", each.why) for each in found.unseen),
        ],
    )


def _say(text: str, indent: str = "") -> None:
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else 10_000
    click.echo(textwrap.TextWrapper(width, indent, indent, break_on_hyphens=False).fill(text))


def _print_diagnosis(found: Diagnosis) -> None:
    if not found.limits:
        _say(f"Port {found.port} hit none of the limits that could be seen.")
    for rank, limit in enumerate(found.limits, 1):
        _say(f"{rank}. {limit.name}")
        _say(limit.evidence, "   ")
        _say(limit.advice, "   ")
        for key, value in limit.suggested.items():
            _say(f"Try: {key} = {value}", "   ")
            _say(" ".join(about_setting(key)), "     ")
    click.echo()
    for note in found.notes:
        _say(note)
    if "idle" in found.cpu:
        _say(
            "In CPUs, the machine spent {programs} on programs, {kernel} in the kernel and "
            "{interrupts} on interrupts. {idle} was idle, and {stolen} stolen.".format(**found.cpu)
        )
    if "server_program" in found.cpu:
        _say(
            "The server used {server_program} CPUs in its own code, and {server_kernel} in the "
            "kernel.".format(**found.cpu)
        )
    if found.traffic:
        _say("Traffic: " + ", ".join(f"{k} = {json.dumps(v)}" for k, v in found.traffic.items()))
    for each in found.unseen:
        _say(f"Not seen: {each.what}. {each.why}")


def _next_step(folder: Path, found: Diagnosis) -> str:
    if not found.traffic:
        return "No traffic was seen. Watch again for longer, or at a busier time."
    program = click.get_current_context().find_root().info_name
    words = [str(program), "tune", "--traffic", str(folder / TRAFFIC)]
    if any(limit.suggested for limit in found.limits):
        words += ["--from", str(folder / SUGGESTED)]
    if "path" in found.traffic:
        words += ["-p", "large_path", "/A/LARGE/REPLY"]
    command = shlex.join([*words, "--server-cmd", "YOUR SERVER"])
    return f"Next, on a test machine, with your own words for those in capitals:\n  {command}"
