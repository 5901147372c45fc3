"""The search from end to end: read, screen, choose, guard, confirm. docs/tune.md explains it."""

from collections.abc import Sequence

from rpslab.analysis.screening import Screen
from rpslab.analysis.verdicts import LIMITED_SHARE_ALLOWED, Result
from rpslab.errors import LabError
from rpslab.measure.hosts.host import ConnectionLost
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.session import RunSession
from rpslab.model.setting import Tuning
from rpslab.store.records import Decision, StoredGuard
from rpslab.tune import guards, wording
from rpslab.tune.candidate import Candidate
from rpslab.tune.choosing import Chooser, unreached, without
from rpslab.tune.evidence import Evidence
from rpslab.tune.files.privacy import safe_value, settings_digest, without_value
from rpslab.tune.reading import FILES_DIGEST, check_same_settings, read_candidates, tuning_files
from rpslab.tune.stages import LOADS, Members, Stages
from rpslab.tune.subjects import subject_of


def search(session: RunSession, own: Tuning, rounds: Sequence[Tuning]) -> None:
    run, files = session.writer.run, tuning_files(session.options)
    check_same_settings(run, files)
    folder, _, name = f"{own.name}/{FILES_DIGEST}".rpartition("/")
    if files and not session.writer.is_finished(folder):
        session.writer.add_setup(folder, {name: settings_digest(files, run.id)})
    folder = f"{own.name}/search/decision"
    if not session.writer.is_finished(folder):
        session.writer.add_setup(folder, {"decision.json": _Search(session, own, rounds).decide()})


class _Search:
    def __init__(self, session: RunSession, own: Tuning, rounds: Sequence[Tuning]) -> None:
        with session.planner() as planner:
            self.candidates, self.no_claim = read_candidates(planner, rounds), planner.no_claim()
        self.session, self.rounds, self.evidence = session, rounds, Evidence(session)
        self.stages = Stages(own, rounds, session.options, session.server, self.candidates)
        self.chooser = Chooser(self.stages, self.evidence)
        self.guards: list[StoredGuard] = []
        self.notes: list[str] = []

    def decide(self) -> Decision:
        self._start_each()
        self.pool = pool = self.stages.to_try
        stored = self.evidence.gather(self.stages.first_screens())
        screens = {each.plan.subject: Screen.of(each) for each in stored}
        chosen: Members = [each for each in pool if each.shipped]
        holds, summary = False, "Nothing could be tried here, so there is nothing to recommend."
        if pool and self.no_claim:
            summary = f"Nothing is recommended, since {self.no_claim}."
            for each in pool:
                each.settle("no-detectable-effect", f"it was tried, but {self.no_claim}")
        elif pool:
            self.duet = stored[0].plan.method == "duet"
            self._doubt(screens[""], stored[0].plan.why_interleaved)
            fastest = self.chooser.choose(pool, screens.pop(""))
            chosen = self._guarded(fastest)
            holds, summary = self._confirm(chosen, fastest)
            self._explain(screens)
        for each in self.candidates:
            each.kept = each in chosen if holds and each in pool else each.shipped
        return Decision(
            candidates=[each.stored for each in self.candidates],
            guards=self.guards,
            load=wording.load(self.session.options),
            holds=holds,
            summary=summary,
            notes=self.notes,
        )

    def _start_each(self) -> None:
        """What cannot be vetted without being applied is applied once, alone."""
        for each in self.stages.to_try:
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

    def _doubt(self, screen: Screen, why_interleaved: str) -> None:
        trials = screen.trials
        if why_interleaved:
            self.notes.append(f"The arms were interleaved, since {why_interleaved}.")
        if sum(each.client_limited for each in trials) > LIMITED_SHARE_ALLOWED * len(trials):
            self.notes.append("wrk was the limit in much of the screen, which can hide a gain.")
        if 2 * len(remarks := [each.remarks for each in trials if each.remarks]) >= len(trials):
            self.notes += [f"Of the server: {text}." for text in remarks[0]]

    def _guarded(self, members: Members) -> Members:
        """After a breach, what its culprit may have masked gets a screen of its own."""
        barred: set[Candidate] = set()
        while breach := self._first_breach(members):
            guard, record = breach
            if not (culprit := guards.culprit(guard, members, self.stages, self.evidence)):
                self.guards.append(record)
                return []
            self.guards.append(record.model_copy(update={"removed": [culprit.key]}))
            culprit.add(
                f"It is left out, since it breaches the {guard.name} guard. {record.reason}"
            )
            barred |= {*members} - {*(members := without(members, culprit))}
            rest = [
                each
                for each in self.pool
                if each not in (*members, *barred)
                and each.status != "not-exercised"
                and not (barred & {*each.needs} or any(map(each.excludes, members)))
            ]
            if rest:
                screen = self.evidence.screen(self.stages.screen("screen-on-top", rest, members, 2))
                members = self.chooser.choose(rest, screen, members)
        return members

    def _first_breach(self, members: Members) -> tuple[guards.Guard, StoredGuard] | None:
        passed = []
        for guard in guards.guards_of(self.session.options):
            passed.append(guards.judged(guard, members, self.stages, self.evidence))
            if passed[-1].outcome == "breached":
                return guard, passed[-1]
        self.guards += passed
        return None

    def _confirm(self, chosen: Members, fastest: Members) -> tuple[bool, str]:
        """On fresh set-ups, which took no part in the choice."""
        shipped = [each for each in self.pool if each.shipped]
        if any(each.outcome == "breached" and not each.removed for each in self.guards):
            return (
                False,
                "Nothing is recommended: the set breached a guard, and no one setting did.",
            )
        if not (chosen or shipped):
            cause = "within the guards" if fastest else "detectably"
            return False, f"Nothing is recommended: no candidate made the server faster {cause}."
        stock = self.evidence.result(self.stages.confirm(chosen, self.duet))
        others: dict[str, Result] = {}
        ladder = {round.name for round in self.rounds if round.ladder}
        top = [each for each in self.pool if each.source == "round" and each.key in ladder]
        gains = {
            each: each.effect.ratio for each in chosen if each.effect and each.source == "round"
        }
        best = sorted(gains, key=gains.__getitem__)[-1:]
        for name, other in {"file": shipped, "ladder": top, "best": best}.items():
            if other and {*other} != {*chosen} and (name == "file" or stock.verdict == "faster"):
                asked = self.stages.compare(f"against-{name}", "yardstick", other, chosen)
                others[name] = self.evidence.result(asked)
        if any(each.removed for each in self.guards):
            asked = self.stages.compare("unguarded", "yardstick", chosen, fastest)
            self.evidence.gather([asked])
        beats_file = "file" in others and others["file"].verdict == "faster"
        holds = stock.verdict == "faster" or (
            beats_file and stock.verdict == "no-detectable-effect"
        )
        return holds, ""  # analysis/advice.py words it, from these comparisons

    def _explain(self, screens: dict[str, Screen]) -> None:
        """The other loads inform. The user's own has decided."""
        for name, screen in screens.items():
            if problems := [problem for each in screen.trials for problem in each.problems]:
                self.notes.append(f"{LOADS[name]}, the screen was invalid: {problems[0]}.")
                continue
            effects = screen.effects()
            for each in (each for each in self.pool if each.name in effects):
                same = unreached(each, screen) and "it was not reached"
                each.add(f"{LOADS[name]}: {same or effects[each.name]}.")
        for each in self.pool:
            subjects = list(map(subject_of, each.settings))
            if "large" not in screens and any(subject.load == "large" for subject in subjects):
                each.add("`-p large_path` would try it with large replies too.")
