"""`rpslab aws`: stacks on EC2, and the options that `run --target aws` shares with it."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import click

from rpslab.errors import LabError
from rpslab.measure.targets.aws import lifecycle
from rpslab.measure.targets.aws.access import Access, standing_stacks
from rpslab.measure.targets.aws.account import AwsAccount
from rpslab.measure.targets.aws.order import CLIENT_TYPE, KERNELS, SERVER_TYPES, Order
from rpslab.measure.targets.aws.stack import CloudStack, find_stacks
from rpslab.measure.targets.aws.template import template as stack_template

Command = TypeVar("Command", bound=Callable[..., Any])

_region = click.option("--region", help="AWS region. Default: your profile's.")
_ORDER_OPTIONS = [
    click.option(
        "--server-type",
        "server_types",
        multiple=True,
        default=SERVER_TYPES,
        show_default=True,
        help="EC2 type of a server. Repeat it for several.",
    ),
    click.option("--client-type", default=CLIENT_TYPE, show_default=True, help="EC2 type for wrk."),
    click.option("--instances", default=1, show_default=True, help="EC2 servers of each type."),
    click.option("--clients", default=1, show_default=True, help="EC2 instances that run wrk."),
    click.option(
        "--kernel",
        type=click.Choice(KERNELS),
        default=KERNELS[0],
        show_default=True,
        help="The EC2 servers' kernel.",
    ),
    click.option("--ssh-from", metavar="CIDR", help="Who may connect. Default: your address."),
    _region,
]


def order_options(command: Command) -> Command:
    """Adds an option for each field of Order but `minutes`."""
    for option in reversed(_ORDER_OPTIONS):
        command = option(command)
    return command


def say(text: str) -> None:
    with suppress(OSError):  # a closed terminal must not stop a deletion
        click.echo(text, err=True)


def asking(yes: bool, *more: str) -> lifecycle.Agree:
    def agree(quote: str) -> bool:
        say("\n".join([quote, *more]))
        if not yes and not sys.stdin.isatty():
            raise LabError("This costs money and there is no terminal to ask at. Add --yes.")
        return yes or click.confirm("Create it?", err=True)

    return agree


@click.group()
def aws() -> None:
    """Create, list and delete stacks on EC2."""


@aws.command()
@order_options
@click.option("--hours", type=click.FloatRange(0.1, 48), default=2.0, help="Time needed (2).")
@click.option("--yes", is_flag=True, help="Accept the cost without being asked.")
def up(hours: float, yes: bool, **order: Any) -> None:
    """Create a stack for notebooks that you run yourself."""
    stack = lifecycle.up(Order(round(hours * 60), **order), asking(yes), say)
    access = Access(stack.name)
    say(f"{stack.name} is ready. Log in with: ssh -F {access.folder / 'ssh_config'} server1")
    say("Delete it with `rpslab aws down`. Its hosts files, one for each server:")
    for file in access.hosts_files():
        click.echo(file)


@aws.command()
@click.argument("name", required=False)
@_region
def down(name: str | None, region: str | None) -> None:
    """Delete a stack, and confirm that its instances are gone."""
    standing = standing_stacks()
    if name is None:
        if len(standing) != 1:
            raise LabError(
                f"This machine knows of {len(standing)} stacks. "
                "Name the one to delete; `rpslab aws list` shows them all."
            )
        name = standing[0]
    own_region = Access(name).region() if name in standing else None
    stack = CloudStack(AwsAccount(own_region or region), name)
    if not own_region and not stack.is_ours():
        raise LabError(
            f"{stack.account.region} has no rpslab stack called {name}. "
            "`rpslab aws list` shows each stack and its region."
        )
    lifecycle.down(stack, say)


@aws.command(name="list")
@click.option("--region", help="Search this region only.")
def list_(region: str | None) -> None:
    """Find the lab's stacks in every region."""
    stacks, errors = find_stacks(region)
    for each in stacks:
        click.echo(
            f"{each.name}  {each.region}  {each.status}  {each.instances} live instances  "
            f"deadline {each.deadline} UTC"
        )
    if errors:
        raise LabError("The list may be incomplete.\n" + "\n".join(errors))
    if not stacks:
        say(f"There are no rpslab stacks in {region or 'any region'}.")


@aws.command()
@order_options
def template(**order: Any) -> None:
    """Print the CloudFormation template. It needs no account."""
    click.echo(json.dumps(stack_template(Order(60, **order)), indent=2))
