"""What a notebook calls. Each measuring call locks, applies and restores within itself."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property

from rpslab.analysis.tables import load
from rpslab.chapters.by_hand import by_hand_view
from rpslab.chapters.catalog import all_rounds
from rpslab.chapters.expansion import expand
from rpslab.chapters.parameters import notebook_options
from rpslab.chapters.planting import measure_planted
from rpslab.chapters.round import Round, parse_round
from rpslab.chapters.search_inputs import with_catalogue, with_diagnosis
from rpslab.chapters.unused import refuse_unused
from rpslab.errors import LabError
from rpslab.measure.loop import measure
from rpslab.measure.servers.custom import choose_server
from rpslab.measure.session import RunSession, open_session
from rpslab.measure.targets.base import Target
from rpslab.measure.targets.choose import check_target, open_target
from rpslab.measure.trials.network import measure_network
from rpslab.model.options import NO_RUN, Options
from rpslab.model.server_url import AGREED_URL, parse_url
from rpslab.root import data_folder
from rpslab.store.runs import Run, open_run
from rpslab.store.writer import new_run_id
from rpslab.tune.search import Search
from rpslab.views import Findings, View
from rpslab.views.headline import costs
from rpslab.views.testbed import build_view, hosts_view, network_view, risk_view

Job = Callable[[RunSession], object]


class _Replay:
    """Stands where a target would, and does nothing."""

    def __init__(self, options: Options) -> None:
        named = [] if options.replay == NO_RUN else [options.replay]
        self.runs = load(data_folder(options.data), named).opened if named else []

    def do(self, job: Job) -> Run | None:
        return next(iter(self.runs), None)


class _Live:
    def __init__(self, options: Options) -> None:
        if options.url and os.environ.get(AGREED_URL) != options.url:
            raise LabError(
                "A notebook cannot ask before it loads a running server. "
                "Use `scripts/lab run CHAPTER --url URL`, which shows the load first."
            )
        self.run_id = options.run or new_run_id()
        self.options = options.model_copy(update={"run": self.run_id})
        check_target(options)
        self.server = choose_server(options)
        self.provisioned = False

    @cached_property
    def target(self) -> Target:
        return open_target(self.options)

    def do(self, job: Job) -> Run:
        with open_session(self.target, self.options, self.server, _show_progress) as session:
            if not self.provisioned:
                session.provision()
                self.provisioned = True
            job(session)
        _show_progress("")
        return open_run(data_folder(self.options.data), self.run_id, to_measure=True)


def _show_progress(text: str) -> None:
    print(f"\r{text:<72}", end="", flush=True)


class Chapter:
    """`Chapter("name", globals())` checks the notebook's parameters, and touches no machine."""

    def __init__(self, name: str, namespace: Mapping[str, object]) -> None:
        self.name = name
        self.options = notebook_options(namespace)
        self._worker = _Replay(self.options) if self.options.replay else _Live(self.options)
        self._run: Run | None = None

    def _in_session(self, job: Job) -> Run | None:
        """Do the job, unless this is a replay. Returns the run as it then stands."""
        self._run = self._worker.do(job)
        return self._run

    def _round(self, literal: object) -> Round:
        round = parse_round(literal)
        if round.name != self.name:
            raise LabError(f'This is chapter {self.name}, so ROUND needs "name": "{self.name}".')
        return round

    def provision(self) -> View:
        """Check the hosts, and record what they are."""
        return hosts_view(self._in_session(lambda session: None))

    def build(self) -> View:
        """Build the server on its host."""
        return build_view(self._in_session(RunSession.build))

    def network(self) -> View:
        """Measure round-trip time and bandwidth from client to server."""

        def job(session: RunSession) -> None:
            folder, port = f"{self.name}/network", self.options.port
            if self.options.url and parse_url(self.options.url).port == port:
                port += 1  # iperf3 must not talk to the user's server
            session.keep(folder, lambda: {folder: measure_network(session.target, port)})

        return network_view(self._in_session(job))

    def measure(self, round: object) -> Findings:
        """Run every experiment that the round declares."""
        own = self._round(round)
        if not (self.options.run or self.options.replay):  # a run's other chapters may use them
            refuse_unused(self.options.changed(), [own])

        def job(session: RunSession) -> None:
            experiments = expand(own, all_rounds(), session.server, self.options)
            done = self._done_before()
            measure(session, [each for each in experiments if each.name not in done])
            for order, percent in enumerate(own.planted_percents, len(experiments)):
                measure_planted(session, own, percent, order)
            if own.search:
                Search(session, own, all_rounds(), _show_progress).run()
            if own.catalogue:
                Search(with_catalogue(session, own), own, [], _show_progress).run()
            if own.diagnose:
                Search(with_diagnosis(session, own), own, [], _show_progress).run()

        return Findings(self._in_session(job), own)

    def _done_before(self) -> set[str]:
        """What the run that this one continues, on another instance, has finished."""
        if not self.options.continues:
            return set()
        earlier = open_run(data_folder(self.options.data), self.options.continues)
        stored = earlier.experiments(self.name)
        return {each.plan.name for each in stored if len(each.setups) >= each.plan.setups}

    def risk(self, round: object) -> View:
        """What the round puts at risk, and how the lab undoes it."""
        own = self._round(round)
        return risk_view(own, costs(Findings(self._run, own)))

    def by_hand(self, round: object) -> View:
        """The shell commands that make the same change."""
        return by_hand_view(self._round(round))
