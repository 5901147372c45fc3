"""What a search recommends. A stored decision cannot change, so it is worded as it is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from rpslab.analysis import long_paths
from rpslab.analysis.actions import BATCHING, action, is_line, sentence
from rpslab.analysis.trades import trade
from rpslab.analysis.verdicts import Result
from rpslab.model.catalogue import policy_reason, protection_lost
from rpslab.model.objective import RATE
from rpslab.model.setting import Setting
from rpslab.store.records import Decision, StoredCandidate, StoredSetting, StoredTraffic
from rpslab.store.runs import Run

Consent = Callable[[str], bool]  # to a risky candidate, by its key

_BULK_RISK = "Receiving uploads, or large replies from a database, can take far more CPU time."
_GUARDED = {"light-load": "the rate with one connection", "p99": "p99 latency"}


@dataclass(frozen=True)
class Item:
    knobs: list[Setting]
    evidence: str
    held_back: str  # why it is not switched on; empty if it is


@dataclass(frozen=True)
class Advice:
    run: Run
    summary: str
    items: list[Item]

    @property
    def switched_on(self) -> list[Setting]:
        return [knob for item in self.items if not item.held_back for knob in item.knobs]


def reviewed(run: Run, chapter: str, results: Sequence[Result]) -> Decision | None:
    """The run's decision, as every page, command and file gives it."""
    if not (stored := run.decision(chapter)):
        return None
    steps = [each.plan for each in run.experiments() if chapter in ("*", each.plan.chapter)]
    load = next((plan.arms[0].load for plan in steps if plan.name == "screen"), StoredTraffic())
    candidates = [_reviewed(each, stored, load) for each in stored.candidates]
    candidates = [_if_overridden(each, candidates) for each in candidates]
    figures = {each.name: each for each in results if chapter in ("*", each.chapter)}
    holds, said = stored.holds, [stored.summary]
    if holds or any(each.effects for each in candidates if is_line(each)):
        to_do_first = sorted(candidates, key=lambda each: each.kept == is_line(each))
        said = [_instruction(each, stored) for each in to_do_first]
        said = said if holds else ["No change is recommended.", *said]
    elif "confirmed" in figures:
        said = ["No change is recommended, since no gain was confirmed."]

    unjudged = [
        old
        for old, new in zip(stored.candidates, candidates, strict=True)
        if old.status in ("helps", "harms") and old.status != new.status
    ]
    if holds and unjudged:  # the set that was confirmed is not the one that is advised
        holds, figures = any(said), {}
        said = said if holds else ["No change is recommended."]
        said += [
            f"{each.key} = {each.value} is meant for long or lossy paths, and was measured on a "
            "short one. So it stays as it is, and the gain measured here is no guide."
            for each in unjudged
        ]
    said += [
        f"{each.key} = {each.value} switches off {lost}."
        for each in candidates
        if is_line(each) and each.status != "overridden"
        if (lost := protection_lost(each.key, each.value))
    ]
    summary = " ".join(filter(None, [*said, _gains(figures), _lifted(stored)]))
    return stored.model_copy(update={"candidates": candidates, "holds": holds, "summary": summary})


def _reviewed(each: StoredCandidate, decision: Decision, load: StoredTraffic) -> StoredCandidate:
    if each.status == "not-for-speed":
        return each.model_copy(update={"reason": policy_reason(each.key, each.value)})
    keys = [knob.key for knob in each.knobs]
    too_short = long_paths.needs_a_longer_path(keys, load.delay_ms, load.loss_percent)
    if is_line(each) and "effects" in each.model_fields_set:  # though it may have none
        return each
    if too_short and is_line(each):  # from before lines were tried under their own traffic
        untried = {"status": "not-exercised", "reason": long_paths.NO_VERDICT, "kept": True}
        unmeasured: dict[str, object] = {"ratio": None, "low": None, "high": None, "knobs": []}
        return each.model_copy(update={**untried, **unmeasured})
    risks = [each.risk]
    if each.status != "not-exercised" and not is_line(each):
        risks += unmeasured_risks(each.knobs, load.delay_ms, load.loss_percent)
    if BATCHING in action(each) and "light-load" in _lifted_guards(decision):
        risks.append("It can make a quiet server several times slower.")
    return each.model_copy(update={"risk": " ".join(filter(None, risks))})


def _if_overridden(each: StoredCandidate, every: list[StoredCandidate]) -> StoredCandidate:
    """Its reason counts no lines, since they move in the annotated file."""
    if each.status != "overridden":
        return each
    kept = all(o.kept for o in every if is_line(o) and o.key == each.key)
    reason = "A later line sets it again."
    if not kept:
        reason += " That one goes, so this one goes too, or it would take its place."
    return each.model_copy(update={"kept": kept, "reason": reason})


def _instruction(each: StoredCandidate, decision: Decision) -> str:
    why = "it made the server slower" if each.status == "harms" else ""
    for guard in decision.guards:
        # An option's values share their key. The one that breached has the guard's reason.
        if guard.ratio and each.key in guard.removed and guard.reason in each.reason:
            what = _GUARDED.get(guard.name, f"the result {guard.name.replace('-', ' ', 1)} traffic")
            way = "raised" if guard.ratio > 1 else "lowered"
            why = f"that {way} {what} by {abs(guard.ratio - 1):.0%}"
    if is_line(each):
        line = f"the line {each.key} = {each.value}"
        if each.effects and each.status in ("helps", "harms", "depends"):
            if each.status == "harms" and each.kept:
                return f"Look again at {line}, which is left in: {trade(each.effects)}."
            return f"{'Keep' if each.kept else 'Delete'} {line}: {trade(each.effects)}."
        if each.kept:
            return f"Keep {line}." if each.status == "helps" else ""
        return f"Delete {line}: {why or 'it did harm'}." if each.knobs else ""
    if each.kept:
        risk = f" Risk: {each.risk}" if each.risk else ""
        return sentence(action(each)) + risk
    return f"Do not {action(each)}: {why}." if why else ""


def _figure(result: Result) -> str:
    if result.judged and result.estimate:
        return str(result.estimate.as_change_of(result.objective))
    return f"{result.verdict} ({result.reason})"


def _gains(results: Mapping[str, Result]) -> str:
    """The other yardsticks are among the run's results."""
    if not (chosen := results.get("confirmed")):
        return ""
    what = "the peak rate" if chosen.objective is RATE else chosen.objective.words
    said = f"Measured again, the kept settings together changed {what} by {_figure(chosen)}."
    if "against-file" in results:
        said += f" Against your whole file, the change was {_figure(results['against-file'])}."
    return said


def _lifted_guards(decision: Decision) -> list[str]:
    return list(dict.fromkeys(each.name for each in decision.guards if each.outcome == "lifted"))


def _lifted(decision: Decision) -> str:
    unchecked = " or ".join(_GUARDED.get(name, name) for name in _lifted_guards(decision))
    return unchecked and f"Guards were lifted in this search, so nothing checked {unchecked}."


def unmeasured_risks(
    knobs: Sequence[Setting | StoredSetting], delay_ms: float = 0, loss_percent: float = 0
) -> list[str]:
    """What these settings can cost under other traffic than they were measured with."""
    too_short = long_paths.needs_a_longer_path([k.key for k in knobs], delay_ms, loss_percent)
    no_merging = "offload generic-receive-offload=off" in map(str, knobs)
    return [long_paths.RISK] * too_short + [_BULK_RISK] * no_merging


def advice_from_search(
    run: Run, decision: Decision, consents: Consent, accept_lifted: bool = False
) -> Advice:
    """Of a `reviewed` decision. A new setting that a guard never checked counts as a risk, except
    to the one who has just lifted that guard."""
    items = []
    for each in (each for each in decision.candidates if each.kept and each.knobs):
        unguarded = "" if accept_lifted or is_line(each) else _lifted(decision)
        risk, held_back = f"{each.risk} {unguarded}".strip(), ""
        if risk and not consents(each.key):
            held_back = f"Risk: {risk} To switch it on, export with --consent {each.key}."
        knobs = [Setting(kind=knob.kind, name=knob.name, value=knob.value) for knob in each.knobs]
        items.append(Item(knobs, f"{sentence(action(each))} {each.reason}", held_back))
    summary = f"{decision.summary} The load: {decision.load}."
    if any(item.held_back for item in items):
        summary += " The figures include the risky settings that are commented out here."
    return Advice(run, summary, items)
