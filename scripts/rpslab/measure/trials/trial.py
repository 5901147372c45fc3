"""One trial: a generator's load, between two readings of the host's counters."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from rpslab.measure.hosts.host import Job
from rpslab.measure.load.generator import Generator, RawTrial
from rpslab.measure.path.clients import allow_churn, open_paths, with_paths
from rpslab.measure.trials.arms import LiveArm
from rpslab.measure.trials.counters import ServerSnapshot, allowances, cpu_use, server_snapshot
from rpslab.measure.trials.duet import play_duet
from rpslab.measure.trials.limit_counters import LIMIT_COUNTERS, rises
from rpslab.store.records import Trials
from rpslab.store.writer import Content
from rpslab.threads import together


@dataclass(frozen=True)
class Together:
    """How several arms share a trial. Unless they make a duet, they simply run side by side."""

    duet: bool = False
    drain: bool = False  # a duet's servers cannot be stopped, so they run out of requests


APART = Together()


def run_trial(
    generator: Generator,
    arms: Sequence[LiveArm],
    warmup: float = 0,
    how: Together = APART,
    on_start: Callable[[], object] = lambda: None,
) -> list[RawTrial]:
    """One trial on each of the arms, over the same seconds."""
    with ExitStack() as stack:
        # For this trial alone, since the same server's next one may have other traffic.
        changed = [
            live for live in arms if live.arm.traffic.has_path or not live.arm.traffic.keep_alive
        ]
        for machine in {client.host.machine for live in changed for client in live.clients}:
            stack.enter_context(machine.journal.scope())
        together([partial(allow_churn, live) for live in changed])
        sends = together([partial(stack.enter_context, generator.ready(a, warmup)) for a in arms])
        # Only now, so that a path that breaks the server is a result, and not a failed check.
        paths = together([partial(open_paths, live) for live in arms])
        before = together([partial(_before, live) for live in arms])
        on_start()
        if how.duet:
            sent = play_duet(arms, sends, how.drain)
        else:
            sent = together([partial(send, ":") for send in sends])
        after = together([partial(_after, live) for live in arms])
        sent = together([partial(with_paths, *each) for each in zip(sent, paths, strict=True)])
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
    risen = rises(old.network, new.network)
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
        counters={name: n for name, n in risen.items() if n or name in LIMIT_COUNTERS},
        knobs=after.knobs,
        problems=live.drift(after.knobs) + sent.problems,
    )
