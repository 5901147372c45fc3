"""`check`: whether a chapter is ready to send."""

import click

from rpslab.analysis.tables import held, load
from rpslab.chapters.catalog import find_chapter, read_catalog
from rpslab.chapters.shape import faults
from rpslab.cli.shared import data_option
from rpslab.errors import LabError
from rpslab.site.replays import executed, replays_of


@click.command()
@click.argument("chapters", nargs=-1)
@data_option
def check(chapters: tuple[str, ...], data: str | None) -> None:
    """Say what these chapters (by default all) still lack. No machine is touched."""
    catalog, lab = read_catalog(), load(data)
    entries = [find_chapter(catalog, name) for name in chapters] or catalog
    found = {entry.path.name: faults(entry) for entry in entries}
    replays = replays_of(entries, lab)
    with held(lab):
        outcomes = executed(replays, lab.data)
    for replay, outcome in zip(replays, outcomes, strict=True):
        if isinstance(outcome, LabError):
            found[replay.entry.path.name].append(f"It fails to replay: {outcome}")
    for name, lacking in found.items():
        click.echo("\n  - ".join([f"{name}:", *dict.fromkeys(lacking)]) + " ready" * (not lacking))
    if unready := sum(map(bool, found.values())):
        raise LabError(f"{unready} of {len(found)} chapters are not ready.")
