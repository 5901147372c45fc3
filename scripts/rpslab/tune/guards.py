"""What new settings may not cost. A guard is a traffic, an objective and a limit."""

from dataclasses import dataclass, replace

from rpslab.model.experiment import Experiment
from rpslab.model.objective import OBJECTIVES, P99, RATE, Objective
from rpslab.model.traffic import Traffic
from rpslab.store.records import StoredGuard
from rpslab.tune.candidate import Candidate
from rpslab.tune.evidence import Evidence
from rpslab.tune.stages import ONE_CLIENT, Members, Stages

OTHER_TRAFFIC_PERCENT = 5


@dataclass(frozen=True)
class Guard:
    name: str
    traffic: Traffic
    objective: Objective
    limit: float | None  # in percent; None if it is lifted
    what: str

    def under(self, experiment: Experiment) -> Experiment:
        return replace(experiment, traffic=self.traffic, objective=self.objective)


def guards_of(stages: Stages) -> list[Guard]:
    """Each further traffic that the user gave is a guard too."""
    options, others = stages.options, stages.own_traffic[1:]
    light, tail = (None if v == "off" else v for v in (options.guard_light_load, options.guard_p99))
    own = stages.own_traffic[0]
    # Where p99 decides, the choice itself guards it.
    tails = [] if stages.whole(own).usual_objective == "p99" else [tail]
    return [
        Guard("light-load", own.under(ONE_CLIENT), RATE, light, "the rate with one connection"),
        *(Guard("p99", own, P99, limit, "p99") for limit in tails),
        *(_of_traffic(each, stages.whole(each)) for each in others),
    ]


def _of_traffic(traffic: Traffic, whole: Traffic) -> Guard:
    objective = OBJECTIVES[whole.usual_objective]
    what = f"{objective.words} {whole.in_words}"
    return Guard(f"under-{whole.kind}", traffic, objective, OTHER_TRAFFIC_PERCENT, what)


def judged(
    guard: Guard, members: Members, base: Members, stages: Stages, evidence: Evidence
) -> StoredGuard:
    """A set breaches a guard if it is slower, and cannot be shown to stay within the limit."""
    record = StoredGuard(name=guard.name, limit_percent=guard.limit, outcome="lifted")
    if guard.limit is None:
        return record
    if len(members) == len(base):
        return record.model_copy(update={"outcome": "not-needed"})
    asked = guard.under(stages.compare(f"guard-{guard.name}", "guard", base, members))
    result = evidence.result(asked)
    said: dict[str, object] = {"comparison": result.name, "outcome": "undecided"}
    if result.verdict == "invalid" or not (found := result.estimate):
        said["reason"] = f"Its trials were {result.verdict}: {result.reason}."
        return record.model_copy(update=said)
    if found.against(guard.objective.floor(guard.limit)) == "above":
        said["outcome"] = "held"
    elif found.against(1) == "below":
        said["outcome"] = "breached"
    change = found.as_change_of(guard.objective)
    said["reason"] = f"The set changed {guard.what} by {change}."
    return record.model_copy(update=said | change.rounded)


def culprit(
    guard: Guard, members: Members, base: Members, stages: Stages, evidence: Evidence
) -> Candidate | None:
    """The member that does the most harm, by a screen under the guard's own traffic."""
    if len(members := [each for each in members if each not in base]) == 1:
        return members[0]
    screen = evidence.screen(guard.under(stages.screen(f"trace-{guard.name}", members, base, 2)))
    if any(each.problems for each in screen.trials):
        return None
    effects = screen.effects()
    worst = min(members, key=lambda each: effects[each.name].ratio)
    return worst if effects[worst.name].against(1) == "below" else None
