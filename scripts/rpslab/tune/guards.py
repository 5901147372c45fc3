"""What new settings may not cost. A guard is a traffic, an objective and a limit."""

from dataclasses import dataclass, replace

from rpslab.model.experiment import Experiment
from rpslab.model.objective import P99, RATE, Objective
from rpslab.model.options import Options
from rpslab.model.traffic import Traffic
from rpslab.store.records import StoredGuard
from rpslab.tune.candidate import Candidate
from rpslab.tune.evidence import Evidence
from rpslab.tune.stages import Members, Stages


@dataclass(frozen=True)
class Guard:
    name: str
    traffic: Traffic
    objective: Objective
    limit: float | None  # in percent; None if it is lifted
    what: str

    def under(self, experiment: Experiment) -> Experiment:
        traffic = experiment.traffic.under(self.traffic)
        return replace(experiment, traffic=traffic, objective=self.objective)


def guards_of(options: Options) -> list[Guard]:
    light, tail = (None if v == "off" else v for v in (options.guard_light_load, options.guard_p99))
    one_client = Traffic(connections=1, pipeline=1)
    return [
        Guard("light-load", one_client, RATE, light, "the rate with one connection"),
        Guard("p99", Traffic(), P99, tail, "p99"),
    ]


def judged(guard: Guard, members: Members, stages: Stages, evidence: Evidence) -> StoredGuard:
    """A set breaches a guard if it is slower, and cannot be shown to stay within the limit."""
    record = StoredGuard(name=guard.name, limit_percent=guard.limit, outcome="lifted")
    if guard.limit is None:
        return record
    if not members:
        return record.model_copy(update={"outcome": "not-needed"})
    asked = guard.under(stages.compare(f"guard-{guard.name}", "guard", [], members))
    result = evidence.result(asked)
    said: dict[str, object] = {"comparison": result.name, "outcome": "undecided"}
    if result.verdict == "invalid" or not (found := result.estimate):
        said["reason"] = f"Its trials were {result.verdict}: {result.reason}."
        return record.model_copy(update=said)
    if found.against(guard.objective.floor(guard.limit)) == "above":
        said["outcome"] = "held"
    elif found.against(1) == "below":
        said["outcome"] = "breached"
    change = found if guard.objective.more_is_better else found.inverse  # of the figure itself
    said["reason"] = f"The set changed {guard.what} by {change}."
    return record.model_copy(update=said | change.rounded)


def culprit(guard: Guard, members: Members, stages: Stages, evidence: Evidence) -> Candidate | None:
    """The member that does the most harm, by a screen under the guard's own traffic."""
    if len(members) == 1:
        return members[0]
    screen = evidence.screen(guard.under(stages.screen(f"trace-{guard.name}", members, size=2)))
    if any(each.problems for each in screen.trials):
        return None
    effects = screen.effects()
    worst = min(members, key=lambda each: effects[each.name].ratio)
    return worst if effects[worst.name].against(1) == "below" else None
