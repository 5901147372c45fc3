"""`restore`: undo whatever a dead run left."""

from typing import Any

import click

from rpslab.cli import shared
from rpslab.measure.targets.choose import open_target
from rpslab.measure.targets.local import restore_this_machine


@click.command()
@shared.target_options
@click.option("--data", hidden=True, expose_value=False)  # harmless, and easily carried over
def restore(**flags: Any) -> None:
    """Undo whatever a dead run left, on this machine or on the given hosts."""
    options = shared.options_from(flags)
    undone = (
        restore_this_machine() if options.can.on_this_machine else open_target(options).restore()
    )
    for what in undone:
        click.echo(f"Done: {what}")
    click.echo("Restored." if undone else "There is nothing to restore.")
