"""A stored run as a report. It is made from what is stored, so it holds nothing private."""

from rpslab.analysis.actions import label
from rpslab.analysis.columns import Row
from rpslab.analysis.trades import effect_in_words
from rpslab.cli.output import change
from rpslab.cli.report import Mark, Report
from rpslab.model.traffic import TrafficParameters
from rpslab.store.records import Decision
from rpslab.store.runs import Run


def load_in_words(load: TrafficParameters) -> str:
    pace = "sending as fast as the server answers"
    if load.rate:
        share = f"{load.share:.0%} of the peak rate"
        pace = f"at {share}" if load.share else f"at {load.rate:,.0f} requests a second"
    elif load.pause_ms:
        pace = f"with {load.pause_ms:g} ms between requests"
    elif load.burst:
        pace = "all opened at once"
    count = load.burst or load.connections
    parts = {
        f"{count:,} {load.scheme.upper()} connection{'' if count == 1 else 's'}, {pace}": True,
        "a new one for each request": not load.keep_alive,
        f"{load.pipeline} requests at a time": load.pipeline > 1,
        f"uploads of {load.upload_kb:g} kB": load.upload_kb,
        f"{load.delay_ms:g} ms of added round trip": load.delay_ms,
        f"{load.loss_percent:g}% loss": load.loss_percent,
        f"{load.mbit:g} Mbit/s": load.mbit,
        f"an MTU of {load.mtu}": load.mtu,
    }
    return ", ".join(words for words, applies in parts.items() if applies)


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
