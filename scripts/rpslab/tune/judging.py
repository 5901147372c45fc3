"""Each line of a file under each traffic that can reach it, and whether it stays."""

from collections.abc import Callable, Sequence
from statistics import fmean

from rpslab.analysis.readings import Reading, readings
from rpslab.analysis.screening import Screen
from rpslab.analysis.statistics import Estimate, holm
from rpslab.analysis.trades import status_from, trade
from rpslab.analysis.verdicts import Result, gain, judge, verdict_of
from rpslab.model.catalogue import known
from rpslab.model.experiment import Experiment
from rpslab.model.traffic import Traffic
from rpslab.store.records import StoredEffect
from rpslab.store.runs import StoredExperiment
from rpslab.tune.candidate import Candidate
from rpslab.tune.evidence import Evidence
from rpslab.tune.reach import idle_counters, meant_for, only_raises, unreached
from rpslab.tune.stages import LinesByTraffic, Members, Stages

# One within this counts for nothing on a path, which bounds a trial so tightly that any difference
# is sure. Elsewhere it counts, but does not make up for a larger harm.
SMALL_EFFECT = 0.05
# In one rough trial, a line this slow would move the bottleneck and hide the others' effects.
RUINOUS_RATIO = 0.5
# Too seldom to condemn a line by itself, but it bears out a harm that was found otherwise.
SOMETIMES_FAILS = ("inconclusive", "requests failed with it in some repeats")


LineOutcome = Estimate | tuple[str, str]  # a figure; or a verdict, and what to say in place of one
Outcomes = dict[Candidate, LineOutcome]


class LineJudge:
    def __init__(self, stages: Stages, evidence: Evidence, tell: Callable[[str], None]) -> None:
        self.stages, self.evidence, self.tell = stages, evidence, tell
        self.lines = stages.lines
        self.trials: list[Reading] = []  # all so far, for their counters
        self.first_screen: Screen | None = None

    def kept(self) -> list[Candidate]:
        """Gives each line its status, and returns those that stay."""
        stages = self.stages
        agenda = stages.lines_by_traffic()
        self._try_all(agenda, len(agenda))
        accused = [line for line in self.lines if self._may_go(line)]
        if stages.traffic_is_given:  # only to say what dropping them would cost
            self._try_all(stages.meant_traffic(accused), len(agenda))
        for line in self.lines:
            self._settle(line)
        self._settle_from_counters()
        rest = [line for line in self.lines if line not in accused]
        return [*rest, *self._acquitted(accused, rest)]

    def _expect(self, left: LinesByTraffic) -> None:
        """The time left takes in the repeats that the harms found so far will call for."""
        repeats = self._by_worst_traffic([line for line in self.lines if self._may_go(line)])
        self.evidence.expect(self.stages.likely_after(left, repeats))

    def _try_all(self, agenda: LinesByTraffic, kinds: int) -> None:
        screened = [each for each in agenda if self.stages.is_screened(each[0])]
        singly = [each for each in agenda if each not in screened]
        self._expect(screened)
        for (traffic, _), found in zip(singly, self._each(singly, []), strict=True):
            self._record(traffic, found, kinds)
        for n, (traffic, lines) in enumerate(screened):
            self._expect(screened[n:])
            apart = self._ruinous(traffic, lines)
            (found,) = self._each([(traffic, apart)], [])
            self._expect(screened[n + 1 :])
            rest = [line for line in lines if line not in apart]
            self._record(traffic, found | self._screened(traffic, rest), kinds)

    def _screened(self, traffic: Traffic, lines: Members) -> Outcomes:
        if not lines:
            return {}
        screen = self.evidence.screen(self.stages.line_screen(traffic, lines))
        self.trials += screen.trials
        self.first_screen = self.first_screen or screen
        if fault := next((text for each in screen.trials for text in each.faults), ""):
            return dict.fromkeys(lines, ("invalid", fault))
        effects, waiting = screen.effects(), ("inconclusive", "some connections were left waiting")
        return {
            line: waiting if effect.ratio > 1 and _keeps_clients_out(line, screen) else effect
            for line, effect in ((line, effects[line.name]) for line in lines)
        }

    def _record(self, traffic: Traffic, found: Outcomes, kinds: int) -> None:
        # Holm's correction within this traffic, with the chance of error shared among the kinds.
        tested = {line: each for line, each in found.items() if isinstance(each, Estimate)}
        stands = holm([kinds * (each.p or 0) for each in tested.values()])
        sure = {line for line, survives in zip(tested, stands, strict=True) if survives}
        for line, outcome in found.items():
            line.effects.append(self._effect(traffic, outcome, line in sure))
            if line.effects[-1].verdict in ("faster", "slower"):
                self.tell(f"{line}: {trade(line.effects[-1:])}.")

    def _effect(self, traffic: Traffic, outcome: LineOutcome, sure: bool) -> StoredEffect:
        whole = self.stages.whole(traffic)
        said = {"traffic": whole.kind, "objective": whole.usual_objective, "about": whole.in_words}
        if not isinstance(outcome, Estimate):
            return StoredEffect(verdict=outcome[0], note=outcome[1]).model_copy(update=said)
        least = SMALL_EFFECT if whole.has_path else 0
        matters = outcome.against(1 + least) == "above" or outcome.against(1 - least) == "below"
        verdict = verdict_of(outcome) if sure and matters else "no-detectable-effect"
        return StoredEffect(verdict=verdict).model_copy(update=said | outcome.rounded)

    def _gather(self, experiments: Sequence[Experiment]) -> list[StoredExperiment]:
        stored = self.evidence.gather(experiments)
        self.trials += [r for each in stored for s in each.setups for r in readings(each, s)]
        return stored

    def _each(self, agenda: LinesByTraffic, base: Members, stem: str = "lines") -> list[Outcomes]:
        """`base` with one line, against `base` alone. All at once, to wait together."""
        asked = [e for each in agenda for e in self.stages.each_against(stem, *each, base)]
        results = (result for stored in self._gather(asked) for result in judge(stored))
        return [{line: _outcome(next(results)) for line in lines} for _, lines in agenda]

    def _ruinous(self, traffic: Traffic, lines: Members) -> list[Candidate]:
        """Those that would spoil a screen. One rough trial of them all shows if there are any."""
        if len(lines) < 2:
            return []
        for groups in ([lines], [[line] for line in lines]):
            (stored,) = self._gather([self.stages.rough_look(traffic, groups)])
            screen = Screen.of(stored)
            stock, *others, again = screen.trials
            bad = [
                group
                for group, trial in zip(groups, others, strict=True)
                if (trial.failures() and not stock.failures())
                or all(gain(screen.objective, [s], [trial]) < RUINOUS_RATIO for s in (stock, again))
            ]
            if not bad:
                break
        return [line for group in bad for line in group]

    def _deciding(self, line: Candidate) -> list[StoredEffect]:
        given = {self.stages.whole(each).kind for each in self.stages.own_traffic}
        found = [e for e in line.effects if e.traffic in given or not self.stages.traffic_is_given]
        if any(e.verdict == "slower" and (e.high or 0) < 1 - SMALL_EFFECT for e in found):
            return [
                e for e in found if e.verdict != "faster" or not e.low or e.low > 1 + SMALL_EFFECT
            ]
        return found

    def _may_go(self, line: Candidate) -> bool:
        return status_from(self._deciding(line)) == "harms" and not self._why_left_alone(line)

    def _why_left_alone(self, line: Candidate) -> str:
        """Why a line that harms, and has helped nowhere, still cannot be dropped."""
        if line.lacks_partner:
            return f"it works together with {line.lacks_partner}, which could not be tried here"
        unsent = map(self.stages.why_not_sent, meant_for(line))
        return next((why for why in unsent if "large_path" in why), self._why_not_tried(line))

    def _why_not_tried(self, line: Candidate) -> str:
        """Why it has no verdict under the traffic that it is meant for, if that decides."""
        if self.stages.traffic_is_given:
            return ""
        kinds, facts = meant_for(line), known(line.key)
        tried = {e.traffic for e in line.effects if e.ratio or e.verdict == "slower" or _erratic(e)}
        if kinds and kinds[0] not in tried:
            lacking = f"it got no verdict under {kinds[0]}, the traffic that it is meant for"
            return self.stages.why_not_sent(kinds[0]) or lacking
        if facts and facts.beyond_the_lab:
            return f"it is meant for {facts.beyond_the_lab}, which the lab cannot send"
        return ""

    def _settle(self, line: Candidate) -> None:
        deciding = self._deciding(line)
        status = status_from(deciding)
        shown = next((e for e in deciding if e.verdict in ("faster", "slower")), deciding[0])
        effect = Estimate(shown.ratio, shown.low, shown.high) if shown.ratio else None
        line.settle(status, trade(line.effects), effect)
        untried = self._why_not_tried(line)
        idle = status == "no-detectable-effect" and not any(map(_erratic, line.effects))
        if status == "harms" and (why := self._why_left_alone(line)):
            line.add(f"It is left in, since {why}.")
        elif idle and (why := unreached(line, self.trials)):
            line.settle("not-exercised", why, effect)
        elif idle and untried:
            line.status = "not-exercised"
            line.add(f"That says little, since {untried}.")

    def _settle_from_counters(self) -> None:
        """A limit that cannot be set here, and that was never reached, cannot need raising."""
        for line in self.stages.machine_wide:
            if only_raises(line) and (why := idle_counters(known(line.key), self.trials)):
                line.settle("not-exercised", f"it is machine-wide, and was left at {line.now}")
                line.add(f"Raising it cannot help here: {why[0].lower()}{why[1:]}")

    def _by_worst_traffic(self, accused: Members) -> LinesByTraffic:
        worst = {
            line: min(self._deciding(line), key=lambda e: (e.verdict != "slower", e.ratio or 0))
            for line in accused
        }
        groups = (
            (traffic, [c for c in accused if worst[c].traffic == self.stages.whole(traffic).kind])
            for traffic, _ in self.stages.lines_by_traffic()
        )
        return [(traffic, lines) for traffic, lines in groups if lines]

    def _acquitted(self, accused: Members, rest: Members) -> list[Candidate]:
        """A line goes only if fresh set-ups show its harm again, on top of the lines that stay."""
        stay = []
        sound = [line for line in rest if line.status != "harms"]  # one harm can hide another
        self.evidence.expect(self.stages.likely_after([]))
        for found in self._each(self._by_worst_traffic(accused), sound, "drop"):
            for line, outcome in found.items():
                if why := _why_not_borne_out(outcome):
                    line.add(f"It is left in, since {why}.")
                    stay.append(line)
        return stay


def _erratic(effect: StoredEffect) -> bool:
    return (effect.verdict, effect.note) == SOMETIMES_FAILS


def _why_not_borne_out(outcome: LineOutcome) -> str:
    verdict = verdict_of(outcome) if isinstance(outcome, Estimate) else outcome[0]
    if verdict == "slower" or outcome == SOMETIMES_FAILS:
        return ""
    if isinstance(outcome, Estimate) or verdict == "faster":
        return "it showed no harm on top of your other lines"
    return f"a second test, on top of your other lines, gave no verdict ({outcome[1]})"


def _keeps_clients_out(line: Candidate, screen: Screen) -> bool:
    with_it, without = (
        fmean(
            each.kept_clients_out
            for each in screen.trials
            if (line.name in each.arm.members) == has
        )
        for has in (True, False)
    )
    return with_it - without > 0.25


def _outcome(result: Result) -> LineOutcome:
    repeats = [readings(result.experiment, setup) for setup in result.experiment.setups]

    def fails_alone(arm: str, other: str) -> float:
        """The share of repeats in which its requests failed, if the other arm was always sound."""
        if not repeats or any(r.problems for each in repeats for r in each if r.arm.name == other):
            return 0
        return fmean(any(r.failures() for r in each if r.arm.name == arm) for each in repeats)

    with_it = fails_alone(result.b.name, result.a.name)
    if with_it > 0.5:
        return "slower", "requests fail"
    if fails_alone(result.a.name, result.b.name) > 0.5:
        return "faster", "requests stop failing"
    if result.judged and result.estimate:
        return result.estimate
    return SOMETIMES_FAILS if with_it else (result.verdict, result.reason)
