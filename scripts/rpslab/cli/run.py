"""`run`: provision, build, run the chapters, store what they measure, and build the site."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

from rpslab.analysis.tables import load
from rpslab.analysis.verdicts import judge_run
from rpslab.chapters.catalog import Entry, read_catalog
from rpslab.chapters.runner import chapters_to_run, notebook_runner
from rpslab.cli import measuring, shared
from rpslab.cli.aws import order_options
from rpslab.cli.output import Progress, print_advice, print_line, print_table, print_verdicts
from rpslab.cli.renting import ORDER_FLAGS
from rpslab.cli.results import in_notebook_order
from rpslab.model.options import Options, parse_options
from rpslab.root import data_folder
from rpslab.store.runs import Run


@click.command()
@click.argument("chapters", nargs=-1, metavar="[CHAPTER]...")
@shared.target_options
@shared.effort_options
@shared.server_options
@click.option("--resume", metavar="RUN", help="Finish this run, or add the named chapters to it.")
@shared.data_option
@shared.site_options
@shared.yes_option
@order_options
def run(
    chapters: Sequence[str],
    resume: str | None,
    site_dir: str | None,
    no_site: bool,
    yes: bool,
    **flags: Any,
) -> None:
    """Run chapters, store the results and build the site.

    With no CHAPTER it measures each tuning alone and all of them together, and then chooses and
    confirms a set. A named chapter also measures its settings singly.
    """
    order = {name: flags.pop(name) for name in ORDER_FLAGS}
    given = shared.given_parameters(flags)
    if resume:
        earlier, given = measuring.resumed(given, resume)
        chapters = chapters or earlier.manifest.chapters
    profile = parse_options(given).profile
    entries = chapters_to_run(read_catalog(), chapters, profile)
    variants = {"variants": bool(chapters) or profile == "full"}
    options = measuring.checked_options(variants | given, entries)
    measuring.check_outputs(options, site_dir, no_site)
    runner = partial(_with_findings, entries[-1], site_dir, no_site)
    runs = measuring.measure_chapters(options, entries, chapters, order, yes, runner)
    for each in runs:
        _report(each, entries)
    measuring.finish(runs, options, site_dir, no_site)


@contextmanager
def _with_findings(
    last: Entry, site_dir: str | None, no_site: bool
) -> Iterator[measuring.RunChapter]:
    """Runs notebooks, and shows what each has found without waiting for the others."""

    def run_chapter(entry: Entry, options: Options, progress: Progress) -> str:
        fault = run_notebook(entry, options, progress.report)
        stored = Run(data_folder(options.data) / "runs" / options.run)
        if not fault and entry is not last and (finding := _finding(stored, entry)):
            progress.tell(finding)
            if not (no_site or progress.prefix):  # several servers would write the same page
                from rpslab.site.build import build_page  # slow to import

                progress.tell(f"  Its page: {build_page(stored, entry, site_dir)}")
        return fault

    with notebook_runner() as run_notebook:
        yield run_chapter


def _finding(run: Run, entry: Entry) -> str:
    for result in judge_run(run, entry.name):
        if result.plan.role in ("round", "ladder") and result.estimate and entry.round:
            verdict = result.verdict.replace("-", " ")
            figure = result.estimate if result.judged else result.reason
            return f"{entry.round.change or entry.title}: {verdict}, {figure}"
    return ""


def _report(measured: measuring.Measured, entries: Sequence[Entry]) -> None:
    if not (run := measured.run):
        return
    lab = load(run.folder.parents[1], run.id)
    rows = in_notebook_order(lab.rows(run))
    for row in rows:
        if row["chapter"] in measured.failed and row["verdict"] == "inconclusive":
            row["reason"] = "its chapter failed"
    if rows and (decision := lab.decision(run, "tune")):
        changes = {entry.name: entry.round.change for entry in entries if entry.round}
        print_advice(decision.summary, rows, changes)
    elif rows:
        print_verdicts(rows)
    if any(each.plan.role == "cell" for each in run.experiments()):
        cells = lab.trials.query("role == 'cell'").groupby(["series", "server", "x", "subject"])
        print_line(f"\n{run.id} on {run.machine}\n")
        print_table(
            ["article", "server", "step", "", "requests a second"],
            [
                [*key, f"{trials.rate.mean():,.0f}" if trials.valid.all() else "invalid"]
                for key, trials in cells
            ],
        )
