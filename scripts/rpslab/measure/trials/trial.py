"""One trial: a generator's load, between two readings of the host's counters."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from rpslab.measure.hosts.host import Job
from rpslab.measure.load.generator import Generator, Sent
from rpslab.measure.trials.arms import LiveArm
from rpslab.measure.trials.counters import ServerSnapshot, allowances, cpu_use, server_snapshot
from rpslab.measure.trials.duet import TURN_MS, Turns, use_in
from rpslab.store.records import Trial, Trials
from rpslab.store.writer import Content
from rpslab.threads import together


@dataclass
class Harvest:
    """The trials and raw files of one set-up, on their way to the store."""

    trials: list[Trial] = field(default_factory=list)
    raw: dict[str, Content] = field(default_factory=dict)

    @property
    def files(self) -> dict[str, Content]:
        return self.raw | {"trials.json": Trials(trials=self.trials)}

    def keep_outputs(self, arm: str, program: str, sent: Sent) -> list[str]:
        stem = f"{arm}{1 + sum(trial.arm == arm for trial in self.trials)}"
        clients = range(1, len(sent.outputs) + 1)
        names = [f"{stem}{f'-client-{n}' * (len(clients) > 1)}.{program}.txt" for n in clients]
        self.raw |= dict(zip(names, sent.outputs, strict=True))
        if sent.beside:
            self.raw[f"{stem}.beside.txt"] = sent.beside
        return names


def run_trial(
    generator: Generator,
    arms: Sequence[LiveArm],
    harvest: Harvest,
    warmup: float = 0,
    drain: bool = False,
    on_start: Callable[[], object] = lambda: None,
) -> list[Turns]:
    """One trial on each of the arms, over the same seconds: two arms make a duet.

    Returns each arm's turns, of which an arm alone has none.
    """
    with generator.ready(arms, warmup, drain) as send:
        before = together([partial(_before, arm) for arm in arms])
        on_start()
        loads = send()
        after = together([partial(_after, arm) for arm in arms])
    for arm, sent, old, new in zip(arms, loads, before, after, strict=True):
        outputs = harvest.keep_outputs(arm.spec.name, generator.program, sent)
        harvest.trials.append(_trial(arm, sent, outputs, old, new, drain))
    return [sent.turns for sent in loads]


@dataclass(frozen=True)
class _Look:
    """The server's host, before or after a trial."""

    snapshot: ServerSnapshot
    held_back: Counter[str]
    knobs: dict[str, str] = field(default_factory=dict)
    memory_kib: int = 0


def _held_back(arm: LiveArm) -> Counter[str]:
    return Counter() if arm.bed.local else allowances(arm.bed.server)


def _before(arm: LiveArm) -> _Look:
    jobs: list[Job] = [partial(_held_back, arm), partial(server_snapshot, arm.running)]
    return _Look(*arm.bed.server.host.at_once(jobs)[::-1])


def _after(arm: LiveArm) -> _Look:
    jobs: list[Job] = [
        partial(server_snapshot, arm.running, after=True),
        partial(arm.running.check_alive, "during a trial"),
        *(partial(_held_back, arm), arm.read_knobs, arm.running.process.memory_kib),
    ]
    snapshot, _, *rest = arm.bed.server.host.at_once(jobs)
    return _Look(snapshot, *rest)


def _trial(
    arm: LiveArm, sent: Sent, outputs: list[str], before: _Look, after: _Look, drain: bool
) -> Trial:
    old, new, knobs, endpoint = before.snapshot, after.snapshot, after.knobs, arm.bed.server
    use = use_in(sent.turns, endpoint) if sent.turns else cpu_use(old.stat, new.stat, endpoint.cpus)
    return Trial(
        arm=arm.spec.name,
        server_command=arm.running.command,
        commands=sent.commands,
        outputs=outputs,
        server_cpu=use if sent.cpu_seconds is None else None,
        client_cpu=sent.client_cpu,
        turn_ms=TURN_MS if sent.turns else 0,
        user_seconds=sent.cpu_seconds or round(new.user_seconds - old.user_seconds, 2),
        system_seconds=round(new.system_seconds - old.system_seconds, 2),
        service_seconds=round(new.service_seconds - old.service_seconds, 2),
        memory_kib=after.memory_kib,
        drained=drain,
        allowances=after.held_back - before.held_back + sent.held_back,
        masked=arm.masked,
        in_force=arm.in_force,
        short_seconds=arm.spec.load.duration if arm.spec.short else None,
        reply_bytes=sent.reply_bytes,
        opened=sent.opened,
        counters={name: rise for name, n in new.network.items() if (rise := n - old.network[name])},
        knobs=knobs,
        problems=arm.drift(knobs) + sent.problems,
    )
