"""The flags that several commands take, and how they become a chapter's parameters."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from rpslab.errors import LabError
from rpslab.measure.hosts.packages import TOOLS
from rpslab.measure.hosts.prerequisites import install_missing
from rpslab.measure.servers.custom import anchored
from rpslab.measure.targets.choose import TARGETS
from rpslab.measure.targets.local import require_linux
from rpslab.model.abilities import abilities_of
from rpslab.model.objective import OBJECTIVES
from rpslab.model.options import EFFORTS, Options, parse_options
from rpslab.model.traffic_files import built_in_traffic

_LISTS = ("tune_from", "tune_try", "traffic")
Decorated = TypeVar("Decorated", bound=Callable[..., Any])


def _all_of(*options: Callable[[Any], Any]) -> Callable[[Decorated], Decorated]:
    def decorate(command: Decorated) -> Decorated:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


data_option = click.option(
    "--data",
    metavar="DIR",
    callback=lambda _context, _option, path: path and _absolute(path),
    help="The data folder, from the current one (default: the lab's data/).",
)
yes_option = click.option("--yes", is_flag=True, help="Install, rent or load a --url unasked.")
target_options = _all_of(
    click.option("--target", type=click.Choice(list(TARGETS)), help="Default: local."),
    click.option("--hosts", metavar="FILE", help="The ssh target's hosts, as TOML."),
    click.option("--server-host", metavar="HOST", help="The ssh target's server."),
    click.option("--client-host", "client_hosts", metavar="HOST", multiple=True, help="A client."),
    click.option("--address", metavar="IP", help="Where load goes, if not the private address."),
)
effort_options = _all_of(
    click.option("--profile", type=click.Choice(list(EFFORTS)), help="Default: quick."),
    click.option(
        "--objective", type=click.Choice(list(OBJECTIVES)), help="The figure that decides."
    ),
    click.option(
        "--traffic", metavar="NAME|FILE", multiple=True, help="Such as steady, burst or internet."
    ),
    click.option("--label", metavar="TEXT", help="A few words to know this run by."),
    click.option(
        "-p", "parameters", nargs=2, multiple=True, metavar="NAME VALUE", help="Set a parameter."
    ),
)
site_options = _all_of(
    click.option("--site-dir", metavar="DIR", help="Where to build the site (default: site/)."),
    click.option("--no-site", is_flag=True, help="Measure and store, and leave the site as it is."),
)
service_option = click.option(
    "--service", "services", metavar="CMD", multiple=True, help="Start this before the server."
)
server_options = _all_of(
    click.option("--server", metavar="NAME", multiple=True, help="jsond (the default) or a rival."),
    service_option,
    click.option("--server-cmd", metavar="CMD", help="Your server: {host} {port} {workers}."),
    click.option("--server-dir", metavar="DIR", help="A folder with a server.toml."),
    click.option("--url", metavar="URL", help="A server that already runs, on --server-host."),
    click.option("--restart-cmd", metavar="CMD", help="Restarts the server at --url, as root."),
    click.option(
        "--consent",
        metavar="ROUND",
        multiple=True,
        help="Allow a risky tuning on real hosts: its name, or all. Reboots need `reboot` too.",
    ),
)


def _one_line(name: str, text: str) -> str:
    if "\n" in (joined := text.replace("\\\n", " ").strip()) or not joined:
        raise LabError(f"A value of {name} is empty or has several lines. Give it as one line.")
    return joined


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())


def given_parameters(flags: dict[str, Any]) -> dict[str, object]:
    """The parameters that the command line sets, by flag or with -p."""
    given: dict[str, Any] = {}
    for name, value in flags.items():
        if value and name != "parameters":
            given[name] = value
            if isinstance(value, tuple):
                each = [_one_line(name, text) for text in value]
                joint = "\n" if name == "services" else ","
                given[name] = each if name in _LISTS else joint.join(each)
    for name, value in flags.get("parameters", ()):
        name = name.replace("-", "_")
        given[name] = f"{given[name]}\n{value}" if name == "headers" and name in given else value
    if given.keys() & {"hosts", "server_host"}:
        given.setdefault("target", "ssh")
    # A notebook may run in another folder, so paths count from where they were typed.
    for name in given.keys() & {"data", "hosts", "server_dir", "requests"}:
        given[name] = _absolute(given[name])
    if files := given.get("tune_from"):
        given["tune_from"] = [
            *map(_absolute, files.split("\n") if isinstance(files, str) else files)
        ]
    if kinds := given.get("traffic"):
        given["traffic"] = [
            _absolute(each) if each not in built_in_traffic() and Path(each).is_file() else each
            for each in (kinds.split("\n") if isinstance(kinds, str) else kinds)
        ]
    for name in given.keys() & {"server_cmd", "services"}:
        if abilities_of(str(given.get("target", "local"))).on_this_machine:
            given[name] = anchored(given[name])
    return given


def options_from(flags: dict[str, Any]) -> Options:
    return parse_options(given_parameters(flags))


def check_writable(folder: Path, flag: str) -> None:
    """Before measuring, so that a result is never left with nowhere to go. It creates nothing."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise LabError(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder with {flag}."
        ) from None


def prepare_this_machine(options: Options, yes: bool) -> None:
    """Install what the local target lacks. Other targets install on their own hosts."""
    if not options.can.on_this_machine:
        return
    require_linux()

    def agree(programs: str) -> bool:
        if not yes and sys.stdin.isatty():
            return click.confirm(f"Install the packages for {programs}?", default=True, err=True)
        if yes or os.geteuid() == 0:
            click.echo(f"Installing the packages for {programs}", err=True)
            return True
        return False

    for name in install_missing(agree):
        click.echo(f"{name} is not installed, so there will be {TOOLS[name].without}.", err=True)
