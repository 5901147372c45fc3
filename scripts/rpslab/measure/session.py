"""A target and a run, for the length of one measuring call."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from rpslab.errors import LabError
from rpslab.measure.hosts.host import ConnectionLost
from rpslab.measure.load.clients import check_open_files
from rpslab.measure.load.generator import Generator
from rpslab.measure.load.kinds import generator_for, generator_name
from rpslab.measure.load.protocols import remark_on_protocol
from rpslab.measure.planning import Planner
from rpslab.measure.provenance import begin_run, scrubber_for
from rpslab.measure.servers.base import Server
from rpslab.measure.targets.base import Target
from rpslab.measure.trials.arms import live_arm
from rpslab.measure.trials.duet import survives_a_pause
from rpslab.model.arm import Arm
from rpslab.model.options import Options
from rpslab.model.setting import Setting, layered
from rpslab.model.traffic import PATH_PARAMETERS, Traffic
from rpslab.root import data_folder
from rpslab.store.measurements import over_allowance, parse_output
from rpslab.store.records import Trials
from rpslab.store.writer import Content, RunWriter

PRIOR_SECONDS = 20  # the weight that the estimate has against the pace that is seen
ATTEMPTS = 3
MOST_RESTS = 4  # in one chapter: an allowance that is always exceeded will not recover
REST_SECONDS = 30.0  # for an EC2 allowance to refill, or a host to come back
Files = Mapping[str, Content]
Folders = Mapping[str, Files]


def _over_allowance(files: Files) -> bool:
    trials = files.get("trials.json")
    return isinstance(trials, Trials) and any(
        over_allowance(t.allowances, sum(parse_output(str(files[n])).requests for n in t.outputs))
        for t in trials.trials
    )


@dataclass
class RunSession:
    target: Target
    options: Options
    server: Server
    writer: RunWriter
    report: Callable[[str], None]
    later_seconds: float | None = None  # expected of the measuring that will follow this, if known
    _priced: float = PRIOR_SECONDS  # this and the next: of the batches so far
    _spent: float = PRIOR_SECONDS
    _rests: int = 0
    _pausable: dict[Server, bool] = field(default_factory=dict)
    _generators: dict[str, Generator] = field(default_factory=dict)

    @contextmanager
    def planner(self) -> Iterator[Planner]:
        with self.target.testbed() as bed:
            yield Planner(self.options, self.server, self.target, bed)

    def generator(self, name: str = "") -> Generator:
        """By default the one for the run's own traffic."""
        name = name or self.options.generator or generator_name(self.options.load)
        return self._generators.setdefault(name, generator_for(name))

    def provision(self, chapters: Sequence[str] = (), arm: str = "") -> None:
        with self.target.testbed() as bed:
            for client in bed.clients:
                check_open_files(client, self.options.connections)
            if obstacle := self.server.obstacle(bed.server):
                raise LabError(f"{obstacle}.")
        if not (self.writer.folder / "manifest.json").exists():
            self.check_server(self.server, name=arm)
        with self.target.testbed() as bed:
            begin_run(self.writer, self.target, bed, self.options, self.server, chapters)

    def build(self) -> None:
        with self.target.testbed() as bed:
            self.server.command(bed.server, self.options.port, self.server.stock)

    def check_server(
        self, server: Server, settings: Sequence[Setting] = (), name: str = ""
    ) -> None:
        """Start it once and read one reply, so that a wrong command leaves no empty run."""
        first = self.options.traffics[0]
        request = {"path", "method", "body", "expect_status", "expect_body"}
        asked = {"scheme", "protocol", *(() if first.path in PATH_PARAMETERS else request)}
        spoken = first.model_dump(include=asked, exclude_unset=True)
        traffic = self.options.load.under(Traffic(**spoken))
        generator = self.generator(self.options.generator or generator_name(traffic))
        arm = Arm(name, server, layered(server.stock, settings), traffic)
        with live_arm(self.target, arm, self.options.port) as live:
            generator.install(live.bed)
            generator.check(live)
            if not settings and (remark := remark_on_protocol(live)):
                self.report(remark)

    @contextmanager
    def timed(self, text: str, priced: float, left: float) -> Iterator[None]:
        """Reports a batch, with the time that is left at the pace of the batches so far."""
        if self.later_seconds is not None:
            seconds = (left + self.later_seconds) * self._spent / self._priced
            text += f", about {seconds:.0f} s left"
        self.report(text)
        started = time.monotonic()
        yield
        self._priced += priced
        self._spent += time.monotonic() - started

    def keep(self, name: str, measure: Callable[[], Folders]) -> None:
        """Measure and store one batch, unless the run has its first folder, `name`, already."""
        if self.writer.is_finished(name):
            return
        for attempts_left in reversed(range(ATTEMPTS)):
            try:
                folders = measure()
            except ConnectionLost:
                if not attempts_left:
                    raise
                self.report(f"{name}: the connection was lost, trying again")
            else:
                # The last attempt is kept whatever happened, so that the verdict can say why.
                may_rest = attempts_left and self._rests < MOST_RESTS
                if not (may_rest and any(map(_over_allowance, folders.values()))):
                    for folder, files in folders.items():
                        self.writer.add_setup(folder, files)
                    return
                self._rests += 1
                self.report(f"{name}: an EC2 allowance was exceeded, resting")
            time.sleep(REST_SECONDS)

    def must_drain(self, generator: Generator, arms: Sequence[Arm]) -> bool:
        """Whether these arms make a duet in which a server cannot be stopped between its turns."""
        if len(arms) < 2:
            return False
        for arm in arms:
            if arm.server not in self._pausable:
                with live_arm(self.target, arm, self.options.port) as live:
                    check = partial(generator.check, live)
                    self._pausable[arm.server] = survives_a_pause(live.running, check)
        return not all(self._pausable[arm.server] for arm in arms)


@contextmanager
def open_session(
    target: Target, options: Options, server: Server, report: Callable[[str], None]
) -> Iterator[RunSession]:
    """`options.run` names the run. Whatever the block does to a host is undone at its end."""
    with target.session():
        folder = data_folder(options.data) / "runs" / options.run
        writer = RunWriter(folder, scrubber_for(target, options))
        yield RunSession(target, options, server, writer, report)
