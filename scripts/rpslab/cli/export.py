"""`export`: what a search recommends, as configuration files."""

from collections.abc import Sequence
from pathlib import Path

import click

from rpslab.analysis.advice import advice_from_search
from rpslab.analysis.pooling import is_smoke
from rpslab.analysis.tables import Tables, load
from rpslab.cli.output import print_paragraph
from rpslab.cli.results import say_left_out
from rpslab.cli.shared import data_option
from rpslab.errors import LabError
from rpslab.measure.targets.local import this_machine
from rpslab.model.options import Options
from rpslab.store.runs import Run
from rpslab.tune.export.annotated import annotated_files
from rpslab.tune.export.files import export_files, write_files
from rpslab.tune.export.lines import stock_caveat
from rpslab.tune.reading import tuning_files

_SERVER = ("server_cmd", "tune_from")  # with its name, these tell one server from another


def own_search(lab: Tables) -> Run:
    """The newest, but only where that cannot be another machine's or another server's."""
    machine = this_machine()
    every = [run for run in lab.opened if run.decision("tune") and not is_smoke(run)]
    ours = [run for run in every if machine and run.identity.may_be(machine)]
    servers = {
        (run.manifest.server, *(str(run.manifest.parameters.get(name)) for name in _SERVER))
        for run in ours
    }
    if len(servers) == 1:
        return ours[-1]
    cause = "searches of several servers or files" if ours else "no search"
    listed = "".join(f"\n  {run.id}: {run.manifest.server} on {run.machine}" for run in every)
    raise LabError(
        f"This machine has {cause}. Make one with `scripts/lab tune`, or name a run: "
        f"`scripts/lab export RUN`.{listed}"
    )


@click.command()
@click.argument("run", required=False)
@click.option(
    "--from", "files", metavar="FILE", multiple=True, help="Annotate this file, which RUN searched."
)
@click.option("--out", metavar="DIR", default="export", show_default=True, help="Where to write.")
@click.option("--force", is_flag=True, help="Replace files of an earlier export that differ.")
@click.option("--consent", metavar="ROUND", multiple=True, help="Switch on a risky tuning, or all.")
@data_option
def export(
    run: str | None,
    files: Sequence[str],
    out: str,
    force: bool,
    consent: Sequence[str],
    data: str | None,
) -> None:
    """Write what a search recommends as config; by default this machine's. Nothing is applied."""
    lab = load(data, run) if run else load(data).chapter("tune")
    for run_id, why in lab.left_out.items():
        say_left_out(run_id, why)
    chosen = lab.opened[0] if run and lab.opened else own_search(lab)
    if not (decision := lab.decision(chosen)):
        raise LabError(
            f"{chosen.id} has no finished search, and only settings that were confirmed together "
            "are exported. Run `scripts/lab tune`, which writes these files too."
        )
    paths = [str(Path(name).expanduser().absolute()) for name in files]
    options = Options(consent=",".join(consent), tune_from=paths)
    advice = advice_from_search(chosen, decision, options.consents_to)
    own = annotated_files(tuning_files(options), advice, decision)
    written = write_files(Path(out).expanduser(), own | export_files(advice), force)

    click.echo(f"From {chosen.id}, of {chosen.manifest.server} on {chosen.machine}:")
    for item in advice.items:
        state = "commented out" if item.held_back else "on"
        print_paragraph(f"{state}: {item.evidence} {item.held_back}", indent=2)
    if not advice.switched_on:
        click.echo("  Nothing is switched on.")
    print_paragraph(advice.summary)
    if caveat := stock_caveat(chosen):
        print_paragraph(caveat)
    click.echo(written)
