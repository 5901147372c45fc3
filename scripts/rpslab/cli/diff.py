"""`diff`: why two runs may disagree."""

import json

import click

from rpslab.analysis.columns import Row
from rpslab.analysis.differences import differences, outcome
from rpslab.analysis.tables import load
from rpslab.cli.output import change, print_line, print_table
from rpslab.cli.shared import data_option


def _plain_table(columns: list[str], rows: list[Row]) -> None:
    if rows:
        cells = [["not recorded" if v is None else v for v in row.values()] for row in rows]
        click.echo()
        print_table(columns, cells, wrapping=2)


@click.command()
@click.argument("run_a")
@click.argument("run_b")
@click.option("--json", "as_json", is_flag=True, help="Print one object.")
@data_option
def diff(run_a: str, run_b: str, as_json: bool, data: str | None) -> None:
    """Say how two runs' hosts differ, which effects differ, and which functions cost more."""
    lab = load(data, [run_a, run_b])
    a, b = lab.opened
    found = differences(lab, a, b)
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    for side, run in (("A", a), ("B", b)):
        print_line(f"{side} is {run.id}: {run.manifest.server} on {run.machine}")
    _plain_table(["host", "A", "B"], found["hosts"])
    _plain_table(["cost", "A", "B"], found["costs"])
    if effects := found["effects"]:
        names = ["/".join(dict.fromkeys([row["chapter"], row["comparison"]])) for row in effects]
        rows = [
            [name, change(row["a_ratio"]), change(row["b_ratio"]), outcome(row)]
            for name, row in zip(names, effects, strict=True)
        ]
        click.echo()
        print_table(["comparison", "A", "B", "outcome"], rows)
    _plain_table(["function", "A, ns per request", "B, ns per request"], found["functions"])
    differing, tested = sum(r["differs"] for r in effects), sum(r["p"] is not None for r in effects)
    click.echo(
        f"\nFields of the server host that differ: {len(found['hosts']) or 'none'}. Effects that "
        f"differ by more than the runs' intervals allow: {differing or 'none'} of {tested} tested."
    )
