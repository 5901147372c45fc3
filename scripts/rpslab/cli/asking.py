"""Asking before load goes to a server that the lab did not start."""

import sys

import click

from rpslab.cli.output import print_line
from rpslab.errors import LabError
from rpslab.masking import masked_command, masked_path
from rpslab.measure.targets.ssh import inventory_of
from rpslab.model.options import Options
from rpslab.model.server_url import parse_url
from rpslab.tune.wording import load_in_words


def agree_to_load(options: Options, yes: bool) -> None:
    """Secrets are masked, since this may end up in the log of a CI job."""
    url, hosts = parse_url(options.url), inventory_of(options)
    target = f"{url.scheme}://{url.host_header}{masked_path(url.path)}"
    lines = [
        "This loads a running server to its limit, and changes its host's settings for a while.",
        f"  Target:  {options.method} {target}, on {hosts.server}",
        f"  From:    {', '.join(hosts.clients)}",
        *(f"  Load:    {load_in_words(options.load.under(each))}" for each in options.traffics),
        "           A chapter or a setting may add other traffic, such as bursts of connections.",
    ]
    if options.restart_cmd:
        command = masked_command(options.restart_cmd)
        lines.append(f"  Restart: `{command}`, as root, before and after each trial")
    for line in lines:
        print_line(line, err=True)
    if not (yes or sys.stdin.isatty()):
        raise LabError("No load was sent, with no terminal to ask on. Add --yes to agree.")
    if not (yes or click.confirm("Send this load?", err=True)):
        raise LabError("No load was sent.")
