"""What a set may not cost: speed with one connection, and latency at the tail."""

from dataclasses import dataclass, replace

from rpslab.analysis.statistics import ALPHA
from rpslab.model.experiment import Experiment
from rpslab.model.options import Options
from rpslab.store.records import StoredGuard
from rpslab.tune.candidate import Candidate
from rpslab.tune.evidence import Evidence
from rpslab.tune.stages import Members, Stages


@dataclass(frozen=True)
class Guard:
    name: str
    figure: str  # of a Reading
    limit: float | None  # in percent; None if it is lifted
    what: str

    def harm(self, ratio: float) -> float:
        return 100 * (1 - ratio if self.figure == "rate" else ratio - 1)

    def under(self, experiment: Experiment) -> Experiment:
        if self.figure == "rate":
            return replace(experiment, load={"connections": 1, "pipeline": 1})
        return replace(experiment, method="interleaved")  # a duet's pauses would be the tail


def guards_of(options: Options) -> list[Guard]:
    light, tail = (None if v == "off" else v for v in (options.guard_light_load, options.guard_p99))
    return [
        Guard("light-load", "rate", light, "the rate with one connection"),
        Guard("p99", "p99_us", tail, "p99"),
    ]


def judged(guard: Guard, members: Members, stages: Stages, evidence: Evidence) -> StoredGuard:
    """A breach is beyond the limit, and beyond chance."""
    record = StoredGuard(name=guard.name, limit_percent=guard.limit, outcome="lifted")
    if guard.limit is None or not members:
        return (
            record
            if members or guard.limit is None
            else record.model_copy(update={"outcome": "not-needed"})
        )
    result = evidence.result(
        guard.under(stages.compare(f"guard-{guard.name}", "guard", [], members))
    )
    found = result.change_in(guard.figure) if result.verdict != "invalid" else None
    if not (found and found.low and found.high):
        said = {
            "outcome": "undecided",
            "reason": f"Its trials were {result.verdict}: {result.reason}.",
        }
        return record.model_copy(update=said | {"comparison": result.name})
    least, most = sorted([guard.harm(found.low), guard.harm(found.high)])
    breached = guard.harm(found.ratio) > guard.limit and least > 0
    outcome = "held" if most <= guard.limit else "breached" if breached else "undecided"
    ends = {end: round(getattr(found, end), 4) for end in ("ratio", "low", "high")}
    said = {"outcome": outcome, "reason": f"The set changed {guard.what} by {found}."}
    return record.model_copy(update={**ends, **said, "comparison": result.name})


def culprit(guard: Guard, members: Members, stages: Stages, evidence: Evidence) -> Candidate | None:
    """The member that does the most harm, by a screen under the guard's own load."""
    if len(members) == 1:
        return members[0]
    screen = evidence.screen(guard.under(stages.screen(f"trace-{guard.name}", members, size=2)))
    if any(each.problems for each in screen.trials):
        return None
    effects = screen.effects(guard.figure)
    worst = max(members, key=lambda each: guard.harm(effects[each.name].ratio))
    effect = effects[worst.name]
    return worst if guard.harm(effect.ratio) > 0 and (effect.p or 0) < ALPHA else None
