"""`results` and `verify`: what the stored runs say, and whether their files are intact."""

import json
import sys
from contextlib import suppress

import click

from rpslab.analysis.columns import Row
from rpslab.analysis.tables import Tables, load
from rpslab.chapters.catalog import read_catalog
from rpslab.cli.output import print_csv, print_verdicts
from rpslab.cli.shared import data_option
from rpslab.errors import LabError
from rpslab.store.runs import Run


def in_notebook_order(rows: list[Row]) -> list[Row]:
    """As far as the notebooks know the chapters."""
    order: dict[object, int] = {}
    with suppress(LabError):
        order = {entry.name: entry.number for entry in read_catalog()}
    return sorted(rows, key=lambda row: order.get(row["chapter"], sys.maxsize))


def run_rows(run: Run) -> list[Row]:
    return in_notebook_order(load(run.folder.parents[1], run.id).rows(run))


def load_aloud(data: str | None, run: str | None) -> Tables:
    """For a command, which must say which runs it leaves out."""
    lab = load(data, run)
    for run_id, why in lab.left_out.items():
        click.echo(f"Left out {run_id}: {why}", err=True)
    return lab


@click.command()
@click.argument("run", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@data_option
def results(run: str | None, as_json: bool, as_csv: bool, data: str | None) -> None:
    """Print one row for each comparison, of one run or of all."""
    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    lab = load_aloud(data, run)
    tables = [in_notebook_order(lab.rows(each)) for each in lab.opened]
    every = [row for table in tables for row in table]
    if as_json:
        click.echo(json.dumps(every, indent=2))
    elif as_csv:
        print_csv(every)
    elif not every:
        click.echo(f"{lab.data} has no results yet. `scripts/lab run` measures some.")
    else:
        for table in filter(None, tables):
            print_verdicts(table)


@click.command()
@click.argument("run", required=False)
@data_option
def verify(run: str | None, data: str | None) -> None:
    """Check stored files against their checksums, and recompute every result."""
    ids, failed = [run] if run else load(data).ids, 0
    for run_id in ids:
        try:
            lab = load(data, run_id)
            _ = lab.trials, lab.stacks  # these read the files that no verdict needs
            click.echo(f"{run_id}: checksums match, {len(lab.comparisons)} results recomputed")
        except LabError as error:
            click.echo(f"{run_id}: FAILED: {error}")
            failed += 1
    if failed:
        raise LabError(f"{failed} of {len(ids)} runs failed verification.")
    if not ids:
        click.echo(f"{load(data).data} has no runs to verify.")
