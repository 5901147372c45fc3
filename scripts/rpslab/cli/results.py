"""`results` and `verify`: what the stored runs say, and whether their files are intact."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from rpslab.analysis.columns import Row
from rpslab.analysis.each_run import comparisons_by_run
from rpslab.analysis.tables import load
from rpslab.chapters.catalog import read_catalog
from rpslab.cli.output import print_csv, print_verdicts
from rpslab.cli.shared import data_option
from rpslab.errors import LabError
from rpslab.root import lab_root
from rpslab.store.runs import Run


def _notebook_order() -> Callable[[Row], int]:
    """As far as the notebooks know the chapters."""
    order: dict[object, int] = {}
    with suppress(LabError):
        order = {entry.name: entry.number for entry in read_catalog()}
    return lambda row: order.get(row["chapter"], sys.maxsize)


def in_notebook_order(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=_notebook_order())


def run_rows(run: Run) -> list[Row]:
    return in_notebook_order(load(run.folder.parents[1], run.id).rows(run))


def say_left_out(run_id: str, why: str) -> None:
    click.echo(f"Left out {run_id}: {why}", err=True)


def _cache() -> Path | None:
    with suppress(LabError):  # --data works outside any lab
        return lab_root() / ".cache" / "results"
    return None


@click.command()
@click.argument("run", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@data_option
def results(run: str | None, as_json: bool, as_csv: bool, data: str | None) -> None:
    """Print one row for each comparison, of one run or of all."""
    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    lab, order, tables = load(data, run), _notebook_order(), []
    for run_id, outcome in comparisons_by_run(lab, None if run else _cache()):
        if isinstance(outcome, str):
            say_left_out(run_id, outcome)
        else:
            tables.append(sorted(outcome, key=order))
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
