"""The search from end to end: judge the user's lines, then choose, guard and confirm the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rpslab.analysis import long_paths
from rpslab.analysis.screening import Screen
from rpslab.analysis.verdicts import LIMITED_SHARE_ALLOWED
from rpslab.errors import LabError
from rpslab.measure.hosts.host import ConnectionLost
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.session import RunSession
from rpslab.model.experiment import Design
from rpslab.model.setting import Tuning
from rpslab.store.records import Decision, StoredGuard
from rpslab.tune import guards, wording
from rpslab.tune.candidate import Candidate
from rpslab.tune.choosing import Chooser, without
from rpslab.tune.evidence import Evidence
from rpslab.tune.files.privacy import safe_value, settings_digest, without_value
from rpslab.tune.judging import LineJudge
from rpslab.tune.reading import FILES_DIGEST, check_same_settings, read_candidates, tuning_files
from rpslab.tune.stages import Members, Stages


class Search:
    """`candidates` always holds what is known so far, so an interrupted search can show it."""

    def __init__(
        self,
        session: RunSession,
        own: Tuning,
        rounds: Sequence[Tuning],
        tell: Callable[[str], None] = print,
    ) -> None:
        self.session, self.own, self.rounds, self.tell = session, own, rounds, tell
        self.evidence = Evidence(session)
        self.candidates: list[Candidate] = []
        self.guards: list[StoredGuard] = []
        self.barred: set[Candidate] = set()  # by a guard
        self.notes: list[str] = []
        self.duet = False

    def run(self) -> None:
        writer, files = self.session.writer, tuning_files(self.session.options)
        check_same_settings(writer.run, files)
        folder, _, name = f"{self.own.name}/{FILES_DIGEST}".rpartition("/")
        if files and not writer.is_finished(folder):
            writer.add_setup(folder, {name: settings_digest(files, writer.run.id)})
        folder = f"{self.own.name}/search/decision"
        if not writer.is_finished(folder):
            writer.add_setup(folder, {"decision.json": self._decide()})

    def _decide(self) -> Decision:
        with self.session.planner() as planner:
            self.candidates = read_candidates(planner, self.rounds)
        self._start_each()
        with self.session.planner() as planner:
            self.stages = stages = Stages(self.own, self.rounds, planner, self.candidates)
            no_claim = planner.no_claim()
            for traffic in map(stages.whole, stages.own_traffic):
                if why := planner.cannot_send(planner.addressed(traffic, planner.server)):
                    raise LabError(f"Nothing was measured. {why[0].upper()}{why[1:]}.")
        holds, summary = False, "Nothing could be tried here, so there is nothing to recommend."
        kept = [each for each in self.candidates if each.shipped]
        if (stages.lines or stages.new) and no_claim:
            summary = f"Nothing is recommended, since {no_claim}."
            first = stages.first_of_the_new()
            self.evidence.gather([*stages.first_steps(stages.lines_by_traffic()), *first])
            for each in (each for each in self.candidates if each.status == "try"):
                each.settle("no-detectable-effect", f"it was tried, but {no_claim}")
        else:
            lines = self._judge_lines()
            kept = [
                c
                for c in kept
                if (c.judged_with or c) in lines or (c.judged_with or c) not in stages.lines
            ]
            if stages.lines or stages.new:
                added, summary = self._choose_new(lines)
                kept += added or []
                holds = added is not None or len(lines) < len(stages.lines)
        for each in self.candidates:
            each.kept = each in kept
        return Decision(
            candidates=[each.stored for each in self.candidates],
            guards=self.guards,
            load=wording.requests_in_words(stages.whole(stages.own_traffic[0])),
            holds=holds,
            summary=summary,
            notes=self.notes,
        )

    def _judge_lines(self) -> Members:
        judge = LineJudge(self.stages, self.evidence, self.tell)
        kept = judge.kept()
        if judge.first_screen:
            self._doubt(judge.first_screen)
        for each in self.candidates:
            if lead := each.judged_with:
                each.effects = lead.effects
                each.settle(lead.status, f"it was tried together with {lead}", lead.effect)
                each.add(lead.reason)
        return kept

    def _choose_new(self, lines: Members) -> tuple[list[Candidate] | None, str]:
        """The options and tunings to add to the lines that stay, or None if fresh set-ups did not
        bear out the whole set; and what to say if no figure speaks for itself."""
        stages, chosen = self.stages, lines
        fastest = lines
        self.evidence.expect(stages.likely_after([]))
        for each in stages.for_long_paths:
            each.settle("not-exercised", long_paths.NOT_TRIED)
        for each in stages.suspects:
            self._try_on_a_quiet_server(each, lines)
        if pool := self._still_open():
            self.evidence.expect(stages.likely_after([], new_too=False))
            screen = self.evidence.screen(stages.screen("screen", pool, lines))
            self.duet = screen.plan.method == "duet"
            if why := screen.plan.why_interleaved:
                self.notes.append(f"The two servers ran one whole trial at a time, since {why}.")
            self._doubt(screen)
            fastest = Chooser(stages, self.evidence).choose(pool, screen, lines)
            for each in pool:
                each.note_effect(stages.whole(stages.own_traffic[0]))
                if each in fastest:
                    self.tell(f"{each}: {each.reason}")
            self.evidence.expect([stages.likely_after([])[-1]])
            chosen = self._guarded(fastest, lines)
        if any(each.outcome == "breached" and not each.removed for each in self.guards):
            return None, "Nothing is recommended: the set breached a guard, and no one setting did."
        if not chosen:
            cause = "within the guards" if fastest or self.barred else "detectably"
            return None, f"Nothing is recommended: no candidate made the server faster {cause}."
        added = [each for each in chosen if each not in lines]
        if added and lines and not self._gains_on_top(added, lines):
            added, chosen = [], lines
        faster = self._confirmed(chosen, lines, fastest)
        return added if faster or (added and lines) else None, ""

    def _try_on_a_quiet_server(self, suspect: Candidate, lines: Members) -> None:
        """To find it out only once it is in a set would take two more screens."""
        guard, members = guards.guards_of(self.stages)[0], [*lines, *suspect.needs, suspect]
        record = guards.judged(guard, members, [*lines, *suspect.needs], self.stages, self.evidence)
        if record.outcome == "breached":
            self._bar(suspect.settle("harms", "it was tried by itself first"), record)

    def _bar(self, culprit: Candidate, breach: StoredGuard) -> None:
        self.barred.add(culprit)
        self.guards.append(breach.model_copy(update={"removed": [culprit.key]}))
        culprit.add(f"It is left out, since it breaches the {breach.name} guard. {breach.reason}")
        self.tell(f"{culprit}: {culprit.reason}")

    def _still_open(self) -> list[Candidate]:
        pool = [each for each in self.stages.new if each.status != "not-exercised"]
        for each in pool:
            if each.status == "try" and (needed := self.barred.intersection(each.needs)):
                each.settle("no-detectable-effect", f"it was not tried: it needs {needed.pop()}")
        return [each for each in pool if self.barred.isdisjoint([each, *each.needs])]

    def _gains_on_top(self, added: Members, lines: Members) -> bool:
        """What is added must earn its place over the lines that stay, and not share their gain."""
        asked = self.stages.compare("check-on-top", "check", lines, [*lines, *added])
        result = self.evidence.result(replace(asked, design=Design()))
        for each in added if result.verdict != "faster" else ():
            each.add("It is left out, since fresh trials on top of your lines showed no gain.")
        return result.verdict == "faster"

    def _start_each(self) -> None:
        """What cannot be vetted without being applied is applied once, alone."""
        for each in (each for each in self.candidates if each.status == "try"):
            if each.source != "round" and any(
                knob_for(s).scope != "namespace" for s in each.settings
            ):
                try:
                    self.session.check_server(self.session.server, each.settings)
                except ConnectionLost:
                    raise
                except LabError as error:
                    each.settings = []
                    why = " ".join(str(error).split())
                    if each.shipped:
                        why = without_value(why, each.key, each.value)
                        each.value = safe_value(each.key, each.value)
                    each.settle("rejected", f"with it alone: {why[:300]}")

    def _doubt(self, screen: Screen) -> None:
        trials, notes = screen.trials, []
        if sum(each.client_limited for each in trials) > LIMITED_SHARE_ALLOWED * len(trials):
            notes.append("The client was the limit in much of the screen, which can hide a gain.")
        if 2 * len(remarks := [each.remarks for each in trials if each.remarks]) >= len(trials):
            notes += [f"Of the server: {text}." for text in remarks[0]]
        self.notes += [text for text in notes if text not in self.notes]

    def _guarded(self, members: Members, lines: Members) -> Members:
        """After a breach, what its culprit may have masked gets a screen of its own."""
        while breach := self._first_breach(members, lines):
            guard, record = breach
            if not (culprit := guards.culprit(guard, members, lines, self.stages, self.evidence)):
                self.guards.append(record)
                return lines
            self._bar(culprit, record)
            members = without(members, culprit)
            rest = [
                each
                for each in self._still_open()
                if each not in members and not any(map(each.excludes, members))
            ]
            if rest:
                screen = self.evidence.screen(self.stages.screen("screen-on-top", rest, members, 2))
                members = Chooser(self.stages, self.evidence).choose(rest, screen, members)
        return members

    def _first_breach(
        self, members: Members, lines: Members
    ) -> tuple[guards.Guard, StoredGuard] | None:
        passed = []
        for guard in guards.guards_of(self.stages):
            passed.append(guards.judged(guard, members, lines, self.stages, self.evidence))
            if passed[-1].outcome == "breached":
                return guard, passed[-1]
        self.guards += passed
        return None

    def _confirmed(self, chosen: Members, lines: Members, fastest: Members) -> bool:
        """On fresh set-ups, which took no part in the choice. analysis/advice.py words them."""
        stages, added = self.stages, [each for each in chosen if each not in lines]
        ladder = {round.name for round in self.rounds if round.ladder}
        gains = {c: c.effect.ratio for c in added if c.effect and c.source == "round"}
        yardsticks = {
            "against-file": stages.lines if added else [],
            "against-ladder": [c for c in stages.new if c.source == "round" and c.key in ladder],
            "against-best": sorted(gains, key=gains.__getitem__)[-1:],
        }
        others = [
            stages.compare(name, "yardstick", other, chosen)
            for name, other in yardsticks.items()
            if other and {*other} != {*chosen}
        ]
        if self.barred.intersection(fastest):
            others.append(stages.compare("unguarded", "yardstick", chosen, fastest))
        self.evidence.expect(others)
        stock = self.evidence.result(stages.confirm(chosen, self.duet))
        self.evidence.expect([])
        if stock.verdict != "faster":  # only the user's own file is then still worth beating
            others = [each for each in others if each.name in ("against-file", "unguarded")]
        self.evidence.gather(others)
        return stock.verdict == "faster"
