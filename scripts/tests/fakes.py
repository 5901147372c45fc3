"""A target with no machine and a generator with no load, so that a whole command takes a second.

The host answers the few scripts whose output is read, and runs none. The server's figures are
whatever the test's `serves` makes of its arm.
"""

import random
import re
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from click.testing import CliRunner

from rpslab.cli import lab
from rpslab.measure.hosts.host import NOBODY, TIMEOUT, Host, Outcome
from rpslab.measure.hosts.journal import Journal
from rpslab.measure.load.generator import Generator, RawTrial
from rpslab.measure.load.kinds import GENERATORS
from rpslab.measure.targets.base import Endpoint, Target, Testbed
from rpslab.measure.targets.choose import TARGETS
from rpslab.model.abilities import Abilities
from rpslab.store.measurements import Figures
from rpslab.store.records import CpuUse, Trial

ADDRESS = "198.18.0.1"
NOISE = 0.002


@dataclass(frozen=True)
class Performance:
    rate: float = 10_000
    latency_us: int = 1000  # of 98 replies in 100
    slowest_us: int = 2000  # of the other two


class FakeHost(Host):
    name = "the fake host"
    person = unprivileged = NOBODY

    def __init__(self):
        self.journal = Journal(self, "/journal")
        self.ticks = 0  # of CPU time, that servers have used

    def execute(self, script, stdin=b"", timeout=TIMEOUT):
        if re.fullmatch(r"cat \S+\.status|test -d /journal", script):
            return Outcome(1, "", "")  # no server has ended, and no run has died
        return Outcome(0, "---\n".join(map(self._output, script.split("; echo ---; "))), "")

    def _output(self, script):
        if "lscpu" in script:
            return "processor=Fake\narchitecture=x86_64\nkernel=6.1.0\ncpus=2\ncommand_line=\n"
        if "read -r pid &&" in script:
            return "2\n"
        if "ss -ltnH" in script and script.startswith("timeout"):
            return f"{ADDRESS}:8080\n"
        if script.endswith("family.awk"):
            return " ".join(["2", *["0"] * 11, str(self.ticks), *["0"] * 27]) + "\n"
        return ""


class FakeTarget(Target):
    name = "fake"
    can = Abilities(change_the_machine=False, real_nic=False)

    def __init__(self):
        self.host = FakeHost()

    @property
    def machines(self):
        return [self.host]

    def guard(self, machine):
        return nullcontext()

    def testbed(self):
        server = Endpoint(self.host, (0,), "eth0", ADDRESS, self.work)
        client = Endpoint(self.host, (1,), "eth0", "198.18.0.2", self.work)
        return nullcontext(Testbed(server, (client,), self.can))


def _cpu_use(seconds, busy):
    ticks = {"user": round(100 * seconds * busy), "idle": round(100 * seconds * (1 - busy))}
    ticks["iowait"] = 0
    return CpuUse(cpus=1, seconds=seconds, ticks=ticks, interrupts=0, context_switches=0)


class FakeGenerator(Generator):
    program = "fake"
    engine = None  # the FakeLab that it reports to

    @contextmanager
    def ready(self, live, warmup):
        yield lambda first: self._send(live)

    def _send(self, live):
        self.engine.trials.append((self.program, live))
        served, seconds = self.engine.serves(live), live.arm.traffic.duration
        requests = round(served.rate * seconds * self.engine.noise())
        histogram = [
            (round(served.latency_us * self.engine.noise()), requests - requests // 50),
            (round(served.slowest_us * self.engine.noise()), requests // 50),
        ]
        figures = Figures(duration_us=round(seconds * 1e6), requests=requests, histogram=histogram)
        live.bed.server.host.ticks += round(100 * seconds)
        output = f".{self.program}.txt"
        trial = Trial(
            arm=live.arm.name,
            commands=[self.program],
            outputs=[output],
            server_cpu=_cpu_use(seconds, 1),
            client_cpu=[_cpu_use(seconds, 0.5)],
        )
        return RawTrial(trial, {output: figures.line})


class FakeLab:
    """Set `serves`, from a live arm to its `Performance`, then run a command or a chapter."""

    def __init__(self, monkeypatch, folder):
        monkeypatch.setitem(TARGETS, "fake", lambda _: FakeTarget())
        monkeypatch.setitem(GENERATORS, "fake", FakeGenerator)
        monkeypatch.setattr(FakeGenerator, "engine", self)
        monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
        monkeypatch.chdir(folder)
        self.data = folder / "data"
        self.parameters = {"target": "fake", "generator": "fake", "data": str(self.data)}
        self.serves = lambda live: Performance()
        self.trials = []  # the generator's program and the live arm of each, in order
        self._random = random.Random(0)

    def noise(self):
        return self._random.gauss(1, NOISE)

    def command(self, *words, **parameters):
        """Its standard output. An error is raised."""
        given = [word for pair in (self.parameters | parameters).items() for word in ("-p", *pair)]
        done = CliRunner().invoke(lab, [*words, *map(str, given)], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout
