"""`import`: bring in wrk reports and profiles made elsewhere."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from rpslab.cli.shared import data_option
from rpslab.errors import LabError
from rpslab.root import data_folder
from rpslab.store.importing import imports, spare_cores, text
from rpslab.store.importing.imports import Import, Labels
from rpslab.store.importing.wrk import WrkReport

LONGEST_LABEL = 200


def _label(_context: click.Context, _option: click.Parameter, value: str) -> str:
    if len(value) > LONGEST_LABEL or not value.isprintable():
        raise click.BadParameter(f"give one line of at most {LONGEST_LABEL} characters")
    return value.strip()


@click.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--machine", default="", callback=_label, help="Where it ran.")
@click.option("--round", "round_", default="", callback=_label, help="What was tuned.")
@click.option("--server", default="", callback=_label, help="What was measured.")
@click.option("--dry-run", is_flag=True, help="Show what was read, and store nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each run.")
@data_option
def import_(
    files: tuple[str, ...],
    machine: str,
    round_: str,
    server: str,
    dry_run: bool,
    as_json: bool,
    data: str | None,
) -> None:
    """Bring in wrk, wrk2 or twrk reports, perf script output or folded stacks (- is stdin).

    A folder is read as a checkout of Spare Cores' measurements of EC2 instances.
    """
    labels = Labels(machine=machine, round=round_, server=server)
    if checkout := next(filter(Path.is_dir, map(Path, files)), None):
        if files[1:] or labels != Labels():
            raise LabError(f"{checkout} is a folder. Import it alone, and give it no labels.")
        _import_checkout(checkout, data_folder(data), dry_run, as_json)
        return
    # Read every file first: one that is refused stops the whole command, with nothing stored.
    read = [(name, *_read(name, labels)) for name in files]
    folder = data_folder(data)
    rows: list[dict[str, Any]] = []
    for name, found, left_out in read:
        for each in found:
            new = not each.folder(folder).exists()
            if new and not dry_run:
                each.save(folder)
            rows.append({"file": name, "id": each.id, "new": new, **_figures(each)})
        if as_json:
            rows[-1]["warnings"] = [*rows[-1]["warnings"], *left_out]
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    for row in rows:
        click.echo(_summary(row, dry_run))
    if not dry_run and any(row["new"] for row in rows):
        click.echo(f"Stored in {folder / 'imported'}. The `site` command puts it on the runs page.")


def _import_checkout(checkout: Path, data: Path, dry_run: bool, as_json: bool) -> None:
    found, problems = spare_cores.read_checkout(checkout)
    warnings = [f"left out: {problem}" for problem in problems]
    for warning in warnings:
        click.echo(f"warning: {warning}", err=True)
    if not dry_run:
        found.save(data)
    names = [each.name for each in found.instances]
    if as_json:
        row = {"file": str(checkout), "id": spare_cores.FOLDER, "instances": names}
        click.echo(json.dumps([row | {"warnings": warnings}], indent=2))
        return
    click.echo(f"{checkout}: Spare Cores' web benchmark on {', '.join(names)}.")
    if not dry_run:
        click.echo(
            f"Stored in {data / 'imported' / spare_cores.FOLDER}, which git ignores. "
            "The `site` command puts it on the Intel vs Graviton page."
        )


def _read(name: str, labels: Labels) -> tuple[list[Import], list[str]]:
    try:
        with text.opened(name) as file:
            found, problems = imports.from_file(file, labels)
    except LabError as error:
        raise LabError(f"Cannot import {name}: {error}") from None
    left_out = [f"left out: {problem}" for problem in problems]
    for warning in left_out:
        click.echo(f"warning: {name}: {warning}.", err=True)
    return found, left_out


def _figures(each: Import) -> dict[str, Any]:
    if isinstance(each.content, WrkReport):
        return {name: value for name, value in asdict(each.content).items() if name != "text"}
    return {"tool": "perf", "samples": each.content.samples, "warnings": each.content.warnings}


def _summary(row: dict[str, Any], dry_run: bool) -> str:
    if "samples" in row:
        what = f"a profile of {row['samples']:,} samples"
    else:
        what = f"{row['requests_per_sec']:,.2f} req/s over {row['connections']:,} connections"
        what += "" if row["ranked"] else ", kept out of the charts"
    done = "would be imported as" if dry_run else "imported as"
    state = f"{done} {row['id']}" if row["new"] else f"already {row['id']}, whose labels are kept"
    warnings = (f"  warning: {warning}" for warning in row["warnings"])
    return "\n".join([f"{row['file']}: {what}; {state}", *warnings])
