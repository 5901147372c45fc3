"""A duet's arms take turns, and wrk naps. 31-method measures what that buys."""

import itertools
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from rpslab.measure.load.wrk import Wrk, wrk_command
from rpslab.measure.servers.custom import Command
from rpslab.measure.trials import conductor, duet
from rpslab.measure.trials.arms import live_arm
from rpslab.measure.trials.trial import Together, run_trial
from rpslab.model.arm import Arm


def logging_server(log, more=""):
    program = Path(__file__).with_name("logging_server.py")
    return Command(f"{sys.executable} {program} {{host}} {{port}} {log} {more}", duet=True)


@pytest.mark.parametrize("kind", ["", "fragile"])
def test_the_arms_take_turns(session, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(duet, "DRAIN_MS", 5000)  # so that a busy machine cannot use it up
    log = tmp_path / "log"
    servers = {"a": logging_server(log), "b": logging_server(log, kind)}
    specs = [Arm(name, server, [], session.options.load) for name, server in servers.items()]
    drain = session.must_drain(Wrk(), specs)
    assert drain == (kind == "fragile")
    with ExitStack() as stack:
        arms = [stack.enter_context(live_arm(session.target, spec, 8080)) for spec in specs]
        raws = run_trial(Wrk(), arms, how=Together(True, drain))
        trials = [raw.trial for raw in raws]
        for arm in arms:
            Wrk().check(arm)  # neither is left stopped
    assert [(t.turn_ms, t.drained) for t in trials] == [(duet.TURN_MS, drain)] * 2
    assert all(0 < raw.trial.turn_replies < raw.requests for raw in raws)
    # Arms that ran at once would swap with each of the scheduler's slices, a few milliseconds.
    turns = len(list(itertools.groupby(log.read_text().split())))
    assert 8 < turns < 4 * 1000 * session.options.load.duration / duet.TURN_MS


@pytest.mark.parametrize("slow_to_stop", ["server", "load"])
def test_a_turn_lasts_until_the_whole_arm_has_stopped(tmp_path, monkeypatch, slow_to_stop):
    """Otherwise it works in its rival's time, and a server differs from itself by a few percent."""
    monkeypatch.setattr(conductor, "LONGEST_CALL_SECONDS", 30)
    (tmp_path / "tally").write_bytes(bytes(4096))
    long_calls = (
        "import mmap, os; print(os.getpid(), flush=True)\n"
        "while True: mmap.mmap(-1, 1 << 27, mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()"
    )
    under_timeout = ["timeout", "--foreground", "60", sys.executable, "-c", long_calls]  # as wrk is
    start = partial(subprocess.Popen, start_new_session=True, stdout=subprocess.PIPE)
    with start(["sleep", "60"]) as idle, start(under_timeout) as leader:
        try:
            slow = int(leader.stdout.readline())
            pids = {"server": (idle.pid, slow), "load": (leader.pid, idle.pid)}[slow_to_stop]
            player = conductor.Player(str(tmp_path / "tally"), *pids)
            for _ in range(5):
                player.play(0.01, drain=0)
                assert not conductor.is_running(slow)
        finally:
            idle.kill()
            os.killpg(leader.pid, signal.SIGKILL)


def test_a_stall_at_the_end_counts_and_the_loads_own_start_and_end_do_not():
    def turns(arm, replies):
        starts = (n * 0.05 + arm * 0.025 for n in itertools.count())
        return [(f"{t}", f"{t + 0.025}", n) for t, n in zip(starts, replies, strict=False)]

    sound, stalling = [0, 5, *[100] * 18, 7, 0], [0, 5, *[100] * 8, *[0] * 40]
    a, b = duet.steady_turns([turns(0, sound), turns(1, stalling)], seconds=1)
    assert [[n for *_, n in own] for own in (a, b)] == [[100] * 18, [100] * 8 + [0] * 10]


@pytest.mark.parametrize(("connections", "naps"), [(32, True), (31, False)])
def test_wrk_naps_if_it_has_connections_to_spare(session, tmp_path, connections, naps):
    spec = Arm("a", logging_server(tmp_path / "log"), [])
    with live_arm(session.target, spec, 8080) as arm:
        client = arm.bed.clients[0]
        command = wrk_command(arm, client, connections * len(client.cpus), 1, "", "/")
        prefix = command.shell.partition(" wrk --latency")[0]
        wrk = f"{prefix} wrk -t 1 -c {connections} -d 1 {arm.running.url}"
        stop_and_go = f"(sleep 0.5; kill -STOP -{arm.running.process.leader}) &"
        calls = client.host.execute(f"{stop_and_go} strace -fe clock_nanosleep {wrk}").errors
    assert ("{tv_sec=0," in calls) == naps
