"""From a screen to a set: what gains on average, less what does not hold up in the set itself."""

from rpslab.analysis.screening import Screen
from rpslab.analysis.statistics import Estimate, holm
from rpslab.analysis.verdicts import judge
from rpslab.errors import LabError
from rpslab.model.objective import RATE, Objective
from rpslab.tune.candidate import Candidate
from rpslab.tune.evidence import Evidence
from rpslab.tune.reach import unreached
from rpslab.tune.stages import Members, Stages

DOUBTFUL_P = 0.1
DISTORTING_RATIO = 0.8  # a loss this large may move the bottleneck, and hide the others' effects


def without(members: Members, gone: Candidate) -> list[Candidate]:
    return [each for each in members if each is not gone and gone not in each.needs]


def _with(members: Members, added: Candidate) -> list[Candidate]:
    others = [each for each in members if not each.excludes(added)]
    return list(dict.fromkeys([*others, *added.needs, added]))


def _in_words(gain: Estimate, objective: Objective) -> str:
    change = gain.as_change_of(objective)
    return str(change) if objective is RATE else f"a change in {objective.words} of {change}"


def _masks(one: Candidate, other: Candidate, screen: Screen) -> bool:
    """Whether a setting of `other` was out of force in just those arms that also had `one`."""
    trials = [each for each in screen.trials if other.name in each.arm.members]
    return any(
        {(one.name in each.arm.members, setting.key in each.trial.masked) for each in trials}
        == {(True, True), (False, False)}
        for setting in other.settings
    )


class Chooser:
    def __init__(self, stages: Stages, evidence: Evidence) -> None:
        self.stages, self.evidence = stages, evidence

    def choose(self, pool: Members, screen: Screen, base: Members = ()) -> list[Candidate]:
        """The set: `base`, and those of the pool that earn a place on top of it."""
        effects = {} if (culprit := self._breaker(pool, screen)) else screen.effects()
        sure = self._settle(pool, effects, screen) if effects else set()
        ruinous = [c for c in sure if effects[c.name].ratio < DISTORTING_RATIO]
        if culprit or ruinous:
            rest = [c for c in pool if not {c, *c.needs} & {culprit, *ruinous}]
            again = rest and self.evidence.screen(self.stages.screen("screen", rest, base))
            return self.choose(rest, again, base) if again else list(base)

        # What switches off a loser looks like a gain, so it must prove itself in the set.
        losers = [each for each in pool if effects[each.name].ratio < 1]
        sure -= {c for c in sure - {*losers} if any(_masks(c, lost, screen) for lost in losers)}

        def leaning(each: Candidate) -> bool:
            in_doubt = (effects[each.name].p or 0) < DOUBTFUL_P and each.status != "not-exercised"
            return each in sure or in_doubt

        gaining: list[Candidate] = []
        for each in sorted(pool, key=lambda each: -effects[each.name].ratio):
            if leaning(each) and effects[each.name].ratio > 1:
                gaining += [] if any(map(each.excludes, gaining)) else [each]
        members = list(base)
        for each in gaining:
            members = _with(members, each)
        accused = [c for c in members if c in pool and leaning(c) and effects[c.name].ratio < 1]
        lone = len(members) == len(base) + 1 and members[-1] in sure
        chosen = members if lone else self._checked(members, [*gaining, *accused], sure)
        for each in sure.difference(chosen):
            if each.status == "helps":
                each.add("Another that cannot be set with it gained more.")
        return chosen

    def _breaker(self, pool: Members, screen: Screen) -> Candidate | None:
        """The candidate to blame, if trials failed."""
        failed = [each for each in screen.trials if each.problems]
        if not failed:
            return None
        arms = {each.arm.name: each.arm.members for each in failed}
        suspects = [c for c in pool if all(c.name in members for members in arms.values())]
        if not suspects and len(failed) < len(screen.trials):  # there may be several
            sound = {name for t in screen.trials if not t.problems for name in t.arm.members}
            suspects = [each for each in pool if each.name not in sound]
        if len(arms) < 2 or not suspects:
            raise LabError(
                f"{len(failed)} of {len(screen.trials)} trials in a screen failed, and no one "
                f"candidate is to blame: {failed[0].problems[0]}. Mend that, or lighten the load."
            )
        return suspects[-1].settle("harms", f"trials with it failed: {failed[0].problems[0]}")

    def _settle(
        self, pool: Members, effects: dict[str, Estimate], screen: Screen
    ) -> set[Candidate]:
        """Gives each its status. Returns those whose effect survives Holm's correction."""
        stands = holm([effects[each.name].p or 0 for each in pool])
        for each, sure in zip(pool, stands, strict=True):
            effect = effects[each.name]
            said = f"{_in_words(effect, screen.objective)} in the screen"
            if sure:
                each.settle("helps" if effect.ratio > 1 else "harms", said, effect)
            elif why := unreached(each, screen.trials):
                each.settle("not-exercised", why, effect)
            else:
                if effect.against(1) != "undecided":
                    said += f", which is within chance among {len(pool)}"
                each.settle("no-detectable-effect", said, effect)
        return {each for each, sure in zip(pool, stands, strict=True) if sure}

    def _checked(self, members: Members, doubted: Members, sure: set[Candidate]) -> list[Candidate]:
        """Drops one at a time, since two that cancel each look useless while the other is on."""
        screened = {each: each.effect for each in doubted if each.effect}
        while doubted:
            failing = {}
            checks = [
                self.stages.compare(f"check-{each.name}", "check", without(members, each), members)
                for each in doubted
            ]
            for each, stored in zip(doubted, self.evidence.gather(checks), strict=True):
                result, then = judge(stored)[0], screened[each]
                first = f"{_in_words(then, result.objective)} in the screen"
                if not (result.judged and (now := result.estimate) and now.high):
                    stays, said = each in sure, f"{first}, and its check was {result.verdict}"
                    now = each.settle(each.status, said, then).effect or then
                else:
                    # A sure gain stands unless the set contradicts it.
                    stays = result.verdict == "faster" or (
                        each in sure and now.high >= then.ratio > 1
                    )
                    status = "harms" if result.verdict == "slower" else "no-detectable-effect"
                    on_top = now.as_change_of(result.objective)
                    said = f"{first}, and {on_top} on top of the rest of the set"
                    shown = then if stays and result.verdict != "faster" else now
                    each.settle("helps" if stays else status, said, shown)
                if not stays:
                    failing[each] = now.ratio
            if not failing:
                break
            worst = min(failing, key=failing.__getitem__)
            members = without(members, worst)
            doubted = [each for each in failing if each in members]
            if worst not in sure and worst.status != "harms":  # it did nothing to the others
                members = [each for each in members if each not in doubted]
                break
        return list(members)
