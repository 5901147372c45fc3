"""`tune`: from the user's own settings to a set that has been confirmed."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from rpslab.analysis.actions import label
from rpslab.analysis.advice import advice_from_search
from rpslab.analysis.columns import Row
from rpslab.analysis.tables import load
from rpslab.analysis.trades import trade
from rpslab.chapters.catalog import Entry, all_rounds, find_chapter, read_catalog
from rpslab.cli import measuring, shared
from rpslab.cli.aws import order_options
from rpslab.cli.output import Progress, print_line, print_paragraph
from rpslab.cli.plan import planner_for
from rpslab.cli.renting import ORDER_FLAGS
from rpslab.cli.report import report_option, summary_option, write_report
from rpslab.cli.results import run_rows
from rpslab.cli.run_report import search_report
from rpslab.errors import LabError
from rpslab.measure.hosts.host import ConnectionLost
from rpslab.measure.planning import Planner
from rpslab.measure.servers.custom import choose_server
from rpslab.measure.session import open_session
from rpslab.measure.targets.choose import open_target
from rpslab.model.options import Options
from rpslab.store.records import Decision, StoredCandidate
from rpslab.store.runs import Run
from rpslab.tune.candidate import Candidate
from rpslab.tune.export.annotated import OWN_FILES, annotated_files
from rpslab.tune.export.files import FORMATS, export_files, write_files
from rpslab.tune.files.privacy import shown_key
from rpslab.tune.reach import meant_for, only_raises
from rpslab.tune.reading import read_candidates, tuning_files
from rpslab.tune.search import Search
from rpslab.tune.stages import Stages

CHAPTER = "tune"
_FIELDS: dict[str, Any] = {
    **dict.fromkeys(("source", "key", "value", "status", "reason"), True),
    **dict.fromkeys(("ratio", "low", "high", "kept"), True),
    "effects": {"__all__": {"traffic", "objective", "ratio", "low", "high", "verdict"}},
}


@click.command()
@click.option(
    "--from", "tune_from", metavar="PATH", multiple=True, help="A file or folder of sysctls."
)
@click.option(
    "--try", "tune_try", metavar="NAME=A,B", multiple=True, help="Values for {NAME}; today's first."
)
@click.option("--rounds", "tune_rounds", is_flag=True, help="Try the lab's own tunings as well.")
@click.option("--dry-run", is_flag=True, help="Only say what would be tried. No load is sent.")
@click.option("--json", "as_json", is_flag=True, help="Print one object.")
@click.option("--out", metavar="DIR", help="Where to write the files (default: export/RUN).")
@click.option("--force", is_flag=True, help="Replace files that are there.")
@summary_option
@report_option
@shared.target_options
@shared.effort_options
@shared.server_options
@click.option("--resume", metavar="RUN", help="Finish this search.")
@shared.data_option
@shared.site_options
@shared.yes_option
@order_options
def tune(
    dry_run: bool,
    as_json: bool,
    out: str | None,
    force: bool,
    summary: Any,
    report_file: Path | None,
    resume: str | None,
    site_dir: str | None,
    no_site: bool,
    yes: bool,
    **flags: Any,
) -> None:
    """Find which settings matter for a server, and confirm them as a set.

    With no --from or --try, the candidates are the lab's own rounds.
    """
    order = {name: flags.pop(name) for name in ORDER_FLAGS}
    given = shared.given_parameters(flags)
    decided = False
    if resume:
        earlier, given = measuring.resumed(given, resume)
        decided = bool(earlier.decision(CHAPTER))
    entries = [find_chapter(read_catalog(), CHAPTER)]
    options = measuring.checked_options(given, entries)
    if dry_run:
        if summary or report_file:
            raise LabError("A dry run has no result for --report or --summary. Leave them out.")
        with planner_for(options, yes) as planner:
            found = [each.stored for each in _to_be_tried(planner, entries[0])]
        found = _with_keys(found, options)
        _print_json([_as_object(None, found, None)]) if as_json else _print_candidates(found)
        return
    measuring.check_outputs(options, site_dir, no_site)
    shared.check_writable(Path(out or "export").expanduser(), "--out")
    if out and not (force or decided):
        _refuse_to_overwrite(Path(out).expanduser(), options)
    runs = measuring.measure_chapters(
        options, entries, [CHAPTER], order, yes, lambda: nullcontext(_search)
    )
    objects, reports = [], []
    for run in filter(None, (each.run for each in runs)):
        if decision := load(run.folder.parents[1], run.id).decision(run, CHAPTER):
            advice = advice_from_search(run, decision, options.consents_to, accept_lifted=True)
            files = annotated_files(tuning_files(options), advice, decision) | export_files(advice)
            found = _with_keys(decision.candidates, options)
            objects.append(_as_object(run, found, decision))
            reports.append(search_report(run, decision, _confirmed(run, decision)))
            if not as_json:
                _print_decision(run, found, decision)
            folder = Path(out or "export").expanduser()
            if not out or len(runs) > 1:
                folder /= run.id
            click.echo(write_files(folder, files, force), err=as_json)
    if as_json and objects:
        _print_json(objects)
    if summary:
        summary.writelines(each.markdown() for each in reports)
    if report_file and reports:
        write_report(report_file, reports)
    measuring.finish(runs, options, site_dir, no_site, err=as_json)


def _to_be_tried(planner: Planner, entry: Entry) -> list[Candidate]:
    """Each line says under which traffic it would be tried, and which cannot be sent here."""
    assert entry.round
    found = read_candidates(planner, all_rounds())
    stages = Stages(entry.round, all_rounds(), planner, found)
    for line in stages.lines:
        kinds = [stages.whole(t).kind for t, lines in stages.lines_by_traffic() if line in lines]
        line.add(f"It would be tried under: {', '.join(kinds)}.")
        for why in filter(None, map(stages.why_not_sent, meant_for(line))):
            line.add(f"Not where it is meant to act, since {why}.")
    if stages.lines:  # without them, no load is sent
        for line in filter(only_raises, stages.machine_wide):
            line.add("A search here can still show that today's limit is never reached.")
    return found


def _search(entry: Entry, options: Options, progress: Progress) -> str:
    """What the chapter's notebook does, but able to show what it had found when stopped."""
    target, server = open_target(options), choose_server(options)
    assert entry.round
    try:
        with open_session(target, options, server, progress.report) as session:
            search = Search(session, entry.round, all_rounds(), progress.tell)
            try:
                search.run()
            except KeyboardInterrupt:
                progress.tell("\nWhat the search had found, none of it confirmed yet:")
                for each in (each for each in search.candidates if each.effects or each.effect):
                    progress.tell(f"  {each}: {trade(each.effects) or each.reason}")
                raise
    except ConnectionLost:
        raise
    except LabError as error:
        return str(error)
    return ""


def _refuse_to_overwrite(folder: Path, options: Options) -> None:
    names = [*FORMATS, *(f"{OWN_FILES}/{file.annotated_name}" for file in tuning_files(options))]
    if folder.is_file() or any((folder / name).exists() for name in names):
        raise LabError(f"{folder} holds an earlier export. Choose another --out, or add --force.")


def _with_keys(candidates: list[StoredCandidate], options: Options) -> list[StoredCandidate]:
    """A run does not store a mistyped key, but its owner needs to see it. Lines come first."""
    keys = [shown_key(entry) for file in tuning_files(options) for entry in file.entries]
    lines = [c.model_copy(update={"key": key}) for c, key in zip(candidates, keys, strict=False)]
    return [*lines, *candidates[len(lines) :]]


def _confirmed(run: Run, decision: Decision) -> Row | None:
    rows = run_rows(run) if decision.holds else []
    return next((r for r in rows if (r["chapter"], r["role"]) == (CHAPTER, "set")), None)


def _as_object(
    run: Run | None, candidates: Sequence[StoredCandidate], decision: Decision | None
) -> dict[str, object]:
    return {
        "run": run and run.id,
        "candidates": [each.model_dump(include=_FIELDS) for each in candidates],
        "guards": [each.model_dump() for each in decision.guards] if decision else [],
        "confirmed": _confirmed(run, decision) if run and decision else None,
    }


def _print_json(objects: list[dict[str, object]]) -> None:
    """On EC2 there is one for each server."""
    click.echo(json.dumps(objects if len(objects) > 1 else objects[0], indent=2))


def _print_candidates(candidates: Sequence[StoredCandidate], decided: bool = False) -> None:
    for each in candidates:
        fate = ", kept" if each.kept else ", not kept"
        print_line(f"{label(each)}: {each.status}{fate if decided else ''}")
        risk = f" Risk: {each.risk}" if each.risk else ""
        print_paragraph(each.reason + risk, indent=4)


def _print_decision(run: Run, candidates: list[StoredCandidate], decision: Decision) -> None:
    print_paragraph(f"{run.id}: {run.manifest.server} on {run.machine}, {decision.load}.")
    click.echo()
    _print_candidates(candidates, decided=True)
    click.echo()
    for guard in decision.guards:
        print_paragraph(f"Guard {guard.name}: {guard.outcome}. {guard.reason}")
    for text in (*decision.notes, decision.summary):
        print_paragraph(text)
