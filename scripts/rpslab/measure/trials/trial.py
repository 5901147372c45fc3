"""One trial: a generator's load, between two readings of the host's counters."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from rpslab.measure.hosts.host import Job
from rpslab.measure.load.generator import Generator, RawTrial
from rpslab.measure.path.netem import prepare_path
from rpslab.measure.trials.arms import LiveArm
from rpslab.measure.trials.counters import ServerSnapshot, allowances, cpu_use, server_snapshot
from rpslab.measure.trials.duet import play_duet
from rpslab.store.records import Trials
from rpslab.store.writer import Content
from rpslab.threads import together


def run_trial(
    generator: Generator,
    arms: Sequence[LiveArm],
    warmup: float = 0,
    drain: bool = False,
    on_start: Callable[[], object] = lambda: None,
) -> list[RawTrial]:
    """One trial on each of the arms, over the same seconds: two arms make a duet."""
    with ExitStack() as stack:
        for live in arms:  # for this trial alone: the same server's next may have another path
            prepare_path(stack, live.bed, live.arm.traffic, live.running.port)
        sends = together([partial(stack.enter_context, generator.ready(a, warmup)) for a in arms])
        before = together([partial(_before, live) for live in arms])
        on_start()
        sent = play_duet(arms, sends, drain) if arms[1:] else [sends[0](":")]
        after = together([partial(_after, live) for live in arms])
    return list(map(partial(_with_server_side, generator), arms, sent, before, after))


def setup_files(trials: Sequence[RawTrial]) -> dict[str, Content]:
    """Each arm's trials are numbered, so a1.wrk.txt is the output of the first of arm a."""
    files: dict[str, Content] = {}
    stored, counts = [], Counter[str]()
    for raw in trials:
        counts[raw.trial.arm] += 1
        stem = f"{raw.trial.arm}{counts[raw.trial.arm]}"
        files |= {stem + name if name[0] in ".-" else name: t for name, t in raw.files.items()}
        stored.append(raw.noting(outputs=[stem + name for name in raw.trial.outputs]).trial)
    return files | {"trials.json": Trials(trials=stored)}


@dataclass(frozen=True)
class _ServerState:
    snapshot: ServerSnapshot
    held_back: Counter[str]
    knobs: dict[str, str] = field(default_factory=dict)
    memory_kib: int = 0


def _before(live: LiveArm) -> _ServerState:
    bed = live.bed
    jobs: list[Job] = [partial(allowances, bed, bed.server), partial(server_snapshot, live.running)]
    return _ServerState(*bed.server.host.at_once(jobs)[::-1])


def _after(live: LiveArm) -> _ServerState:
    jobs: list[Job] = [
        partial(server_snapshot, live.running, after=True),
        partial(live.running.check_alive, "during a trial"),
        partial(allowances, live.bed, live.bed.server),
        live.read_knobs,
        live.running.process.memory_kib,
    ]
    snapshot, _, *rest = live.bed.server.host.at_once(jobs)
    return _ServerState(snapshot, *rest)


def _with_server_side(
    generator: Generator, live: LiveArm, raw: RawTrial, before: _ServerState, after: _ServerState
) -> RawTrial:
    old, new, sent = before.snapshot, after.snapshot, raw.trial
    if generator.loads_the_server:  # otherwise it has counted its own CPU time
        raw = raw.noting(
            server_cpu=sent.server_cpu or cpu_use(old.stat, new.stat, live.bed.server.cpus),
            user_seconds=round(new.user_seconds - old.user_seconds, 2),
            system_seconds=round(new.system_seconds - old.system_seconds, 2),
            service_seconds=round(new.service_seconds - old.service_seconds, 2),
        )
    return raw.noting(
        server_command=live.running.command,
        memory_kib=after.memory_kib,
        allowances=after.held_back - before.held_back + Counter(sent.allowances),
        masked=live.masked,
        in_force=live.in_force,
        short_seconds=live.arm.traffic.duration,
        counters={name: rise for name, n in new.network.items() if (rise := n - old.network[name])},
        knobs=after.knobs,
        problems=live.drift(after.knobs) + sent.problems,
    )
