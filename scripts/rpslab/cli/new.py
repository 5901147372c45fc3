"""`new`: start a chapter."""

import re

import click

from rpslab.chapters.catalog import CONTRIBUTED, read_catalog
from rpslab.chapters.new_chapter import new_chapter, write_notebook
from rpslab.errors import LabError
from rpslab.root import lab_root

_RESERVED = {"compare", "hosts"}  # folders that a run already has


@click.command()
@click.argument("name")
def new(name: str) -> None:
    """Write one notebook for a new chapter. It runs as it stands."""
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,39}", name) or name in _RESERVED:
        raise LabError(
            f"{name!r} cannot name a chapter. Use up to 40 lower-case letters, digits and "
            "hyphens, with no number in front, as in tcp-fast-open."
        )
    catalog = read_catalog()
    for entry in catalog:
        if entry.name == name:
            raise LabError(
                f"{entry.path} is already that chapter. Edit it, or choose another name."
            )
    number = max([CONTRIBUTED, *(entry.number + 1 for entry in catalog)])
    path = lab_root() / "notebooks" / f"{number}-{name}.ipynb"
    write_notebook(path, new_chapter(name))
    click.echo(f"Wrote {path}\nEdit its round and its prose, then: scripts/lab run {name}")
    click.echo(f"To see what it still lacks: scripts/lab check {name}")
