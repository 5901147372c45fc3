"""Asking before load goes to a server that the lab did not start."""

import os
import sys

import click

from rpslab.cli.output import print_line
from rpslab.errors import LabError
from rpslab.masking import masked_command, masked_path
from rpslab.measure.targets.ssh import inventory_of
from rpslab.model.options import Options
from rpslab.model.server_url import AGREED_URL, parse_url
from rpslab.model.traffic import PATH_PARAMETERS, Traffic
from rpslab.tune.wording import load_in_words


def _requests(traffic: Traffic) -> list[tuple[str, str]]:
    if traffic.mix:
        return [(method, masked_path(path)) for _, method, path in traffic.mix]
    if parameter := PATH_PARAMETERS.get(traffic.path):
        return [("POST" if traffic.upload_kb else "GET", f"/<{parameter}>")]
    return [(traffic.method, masked_path(traffic.path))]


def agree_to_load(options: Options, yes: bool) -> None:
    """Secrets are masked, since this may end up in the log of a CI job."""
    url, hosts = parse_url(options.url), inventory_of(options)
    traffics = [options.load.under(each) for each in options.traffics]
    requests = dict.fromkeys(each for traffic in traffics for each in _requests(traffic))
    lines = [
        "This loads a running server to its limit, and changes its host's settings for a while.",
        *(
            f"  Target:  {method} {url.scheme}://{url.host_header}{path}, on {hosts.server}"
            for method, path in requests
        ),
        f"  From:    {', '.join(hosts.clients)}",
        *(f"  Load:    {load_in_words(each)}" for each in traffics),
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
    os.environ[AGREED_URL] = options.url
