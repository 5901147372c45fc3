"""A stored run as a report. It is made from what is stored, so it holds nothing private."""

from rpslab.analysis.actions import label
from rpslab.analysis.columns import Row
from rpslab.analysis.trades import effect_in_words
from rpslab.cli.output import change
from rpslab.cli.report import Mark, Report
from rpslab.store.records import Decision
from rpslab.store.runs import Run
from rpslab.tune.wording import load_in_words


def run_facts(run: Run) -> list[tuple[str, str]]:
    host, manifest = run.hosts["server"], run.manifest
    plans = [each.plan for each in run.experiments() if not each.plan.not_run]
    loads = [arm.load for plan in plans for arm in plan.arms]
    facts = [
        ("Machine", f"{run.machine}, {host.cpus} CPUs, Linux {host.kernel}"),
        *((f"Load ({each.kind})", load_in_words(each)) for each in loads),
        *(("No claim", plan.no_claim) for plan in plans),
        *(("Note", note) for note in manifest.notes),
        ("Label", manifest.label),
        ("Run", f"{run.id}, measured on {manifest.created[:10]}, {manifest.profile} profile"),
    ]
    return [fact for fact in dict.fromkeys(facts) if fact[1]]


def row_mark(subject: str, row: Row) -> Mark:
    words = f"{row['verdict'].replace('-', ' ')}: {change(row['ratio']) or 'no figure'}"
    if row["low"]:
        words += f" ({change(row['low'])} to {change(row['high'])})"
    return Mark(subject, words, row["verdict"], row["ratio"], row["low"], row["high"])


def search_report(run: Run, decision: Decision, confirmed: Row | None) -> Report:
    marks = [row_mark("The chosen settings together", confirmed)] if confirmed else []
    marks += [
        Mark(label(each), effect_in_words(e), e.verdict, e.ratio, e.low, e.high)
        for each in decision.candidates
        for e in each.effects
    ]
    rows = [
        [
            label(each),
            f"{each.status.replace('-', ' ')}, {'kept' if each.kept else 'not kept'}",
            f"{each.reason} Risk: {each.risk}" if each.risk else each.reason,
        ]
        for each in decision.candidates
    ]
    guards = [(f"Guard {each.name}", f"{each.outcome}. {each.reason}") for each in decision.guards]
    return Report(
        f"Which settings matter for {run.manifest.server}",
        [decision.summary, *decision.notes],
        marks,
        "Each setting",
        [["Setting", "Verdict", "Why"], *rows],
        [*run_facts(run), *guards],
    )
