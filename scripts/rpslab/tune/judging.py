"""Each line of a file under each traffic that can reach it, and whether it stays."""

from collections.abc import Callable, Iterator, Sequence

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

# A path bounds a trial so tightly that a difference too small to matter can still be sure.
SMALLEST_EFFECT_ON_A_PATH = 0.05
# In one rough trial, a line this slow would move the bottleneck and hide the others' effects.
RUINOUS_RATIO = 0.5


class LineJudge:
    def __init__(self, stages: Stages, evidence: Evidence, tell: Callable[[str], None]) -> None:
        self.stages, self.evidence, self.tell = stages, evidence, tell
        self.lines = stages.lines
        self.trials: list[Reading] = []  # all so far, for their counters
        self.first_screen: Screen | None = None
        self._left: LinesByTraffic = []

    def kept(self) -> list[Candidate]:
        """Gives each line its status, and returns those that stay."""
        stages = self.stages
        agenda = stages.lines_by_traffic()
        for n, (traffic, lines) in enumerate(agenda):
            self._left = agenda[n + 1 :]
            self._try(traffic, lines, len(agenda))
        accused = [line for line in self.lines if self._may_go(line)]
        for traffic, lines in stages.meant_traffic(accused) if stages.traffic_is_given else ():
            self._try(traffic, lines, len(agenda))  # only to say what dropping them would cost
        for line in self.lines:
            self._settle(line)
        self._settle_from_counters()
        rest = [line for line in self.lines if line not in accused]
        return [*rest, *self._acquitted(accused, rest)]

    def _expect(self, first: LinesByTraffic, done: int = 0) -> None:
        """The time left takes in the repeats that the harms found so far will call for."""
        repeats = self._by_worst_traffic([line for line in self.lines if self._may_go(line)])
        self.evidence.expect(self.stages.likely_after([*first, *self._left], repeats[done:]))

    def _try(self, traffic: Traffic, lines: Members, kinds: int) -> None:
        stages, screened = self.stages, self.stages.is_screened(traffic)
        self._expect([(traffic, lines)] if screened else [])
        apart = self._ruinous(traffic, lines) if screened else list(lines)
        found = {line: _outcome(result) for line, result in self._each(traffic, apart, [])}
        if rest := [line for line in lines if line not in apart]:
            self._expect([])
            screen = Screen.of(*self._gather([stages.line_screen(traffic, rest)]))
            self.first_screen = self.first_screen or screen
            fault = next((text for each in screen.trials for text in each.faults), "")
            effects = {} if fault else screen.effects()
            found |= {each: effects.get(each.name) or ("invalid", fault) for each in rest}

        # Holm's correction within this traffic, with the chance of error shared among the kinds.
        tested = {line: each for line, each in found.items() if isinstance(each, Estimate)}
        stands = holm([kinds * (each.p or 0) for each in tested.values()])
        sure = {line for line, survives in zip(tested, stands, strict=True) if survives}
        for line, outcome in found.items():
            line.effects.append(self._effect(traffic, outcome, line in sure))
            if line.effects[-1].verdict in ("faster", "slower"):
                self.tell(f"{line}: {trade(line.effects[-1:])}.")

    def _effect(
        self, traffic: Traffic, outcome: Estimate | tuple[str, str], sure: bool
    ) -> StoredEffect:
        whole = self.stages.whole(traffic)
        said = {"traffic": whole.kind, "objective": whole.usual_objective, "about": whole.in_words}
        if not isinstance(outcome, Estimate):
            return StoredEffect(verdict=outcome[0], note=outcome[1]).model_copy(update=said)
        least = SMALLEST_EFFECT_ON_A_PATH if whole.has_path else 0
        matters = outcome.against(1 + least) == "above" or outcome.against(1 - least) == "below"
        verdict = verdict_of(outcome) if sure and matters else "no-detectable-effect"
        return StoredEffect(verdict=verdict).model_copy(update=said | outcome.rounded)

    def _gather(self, experiments: Sequence[Experiment]) -> list[StoredExperiment]:
        stored = self.evidence.gather(experiments)
        self.trials += [r for each in stored for s in each.setups for r in readings(each, s)]
        return stored

    def _each(
        self, traffic: Traffic, lines: Members, base: Members, stem: str = "lines"
    ) -> Iterator[tuple[Candidate, Result]]:
        """`base` with one of the lines, against `base` alone."""
        asked = self.stages.each_against(stem, traffic, lines, base) if lines else []
        results = [result for stored in self._gather(asked) for result in judge(stored)]
        return zip(lines, results, strict=True)

    def _ruinous(self, traffic: Traffic, lines: Members) -> list[Candidate]:
        """Those that would spoil a screen. One rough trial of them all shows if there are any."""
        if len(lines) < 2:
            return []
        for groups in ([lines], [[line] for line in lines]):
            (stored,) = self._gather([self.stages.rough_look(traffic, groups)])
            screen = Screen.of(stored)
            stock, *others = screen.trials
            bad = [
                group
                for group, trial in zip(groups, others, strict=True)
                if (trial.failures() and not stock.failures())
                or gain(screen.objective, [stock], [trial]) < RUINOUS_RATIO
            ]
            if not bad:
                break
        return [line for group in bad for line in group]

    def _deciding(self, line: Candidate) -> list[StoredEffect]:
        given = {self.stages.whole(each).kind for each in self.stages.own_traffic}
        return [e for e in line.effects if e.traffic in given or not self.stages.traffic_is_given]

    def _may_go(self, line: Candidate) -> bool:
        return status_from(self._deciding(line)) == "harms" and not self._why_left_alone(line)

    def _why_left_alone(self, line: Candidate) -> str:
        """Why a line that harms, and has helped nowhere, still cannot be dropped."""
        if line.lacks_partner:
            return f"it works together with {line.lacks_partner}, which could not be tried here"
        tried = {each.traffic for each in line.effects if each.ratio or each.verdict == "slower"}
        unsent = list(map(self.stages.why_not_sent, kinds := meant_for(line)))
        if no_large_replies := next((why for why in unsent if "large_path" in why), ""):
            return no_large_replies
        if kinds and kinds[0] not in tried and not self.stages.traffic_is_given:
            return unsent[0] or f"it got no verdict under {kinds[0]}, the traffic it is meant for"
        facts = known(line.key)
        if facts and facts.beyond_the_lab and not self.stages.traffic_is_given:
            return f"it is meant for {facts.beyond_the_lab}, which the lab cannot send"
        return ""

    def _settle(self, line: Candidate) -> None:
        deciding = self._deciding(line)
        status = status_from(deciding)
        shown = next((e for e in deciding if e.verdict in ("faster", "slower")), deciding[0])
        effect = Estimate(shown.ratio, shown.low, shown.high) if shown.ratio else None
        if status == "no-detectable-effect" and (why := unreached(line, self.trials)):
            line.settle("not-exercised", why, effect)
        else:
            line.settle(status, trade(line.effects), effect)
        if status == "harms" and (why := self._why_left_alone(line)):
            line.add(f"It is left in, since {why}.")
        elif status == "no-detectable-effect":
            for why in filter(None, map(self.stages.why_not_sent, meant_for(line))):
                line.add(f"It was not tried where it is meant to act, since {why}.")
            if (facts := known(line.key)) and facts.beyond_the_lab:
                line.add(f"It is meant for {facts.beyond_the_lab}, which the lab cannot send.")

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
        for done, (traffic, lines) in enumerate(self._by_worst_traffic(accused), 1):
            self._expect([], done)
            for line, result in self._each(traffic, lines, rest, "drop"):
                outcome = _outcome(result)
                again = verdict_of(outcome) if isinstance(outcome, Estimate) else outcome[0]
                if again != "slower":
                    line.add("It is left in, since it showed no harm on top of your other lines.")
                    stay.append(line)
        return stay


def _outcome(result: Result) -> Estimate | tuple[str, str]:
    """Its figure; or else a verdict, and what to say in place of a figure."""
    experiment = result.experiment
    trials = [each for setup in experiment.setups for each in readings(experiment, setup)]
    a, b = ([r for r in trials if r.arm.name == arm.name] for arm in (result.a, result.b))
    for failing, sound, verdict, how in (
        (b, a, "slower", "fail"),
        (a, b, "faster", "stop failing"),
    ):
        if failing and all(r.failures() for r in failing) and not any(r.problems for r in sound):
            return verdict, f"requests {how}"
    return result.estimate if result.judged and result.estimate else (result.verdict, result.reason)
