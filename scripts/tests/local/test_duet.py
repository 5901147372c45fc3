"""A duet's arms take turns, and wrk naps. 31-method measures what that buys."""

import itertools
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from rpslab.measure.load.wrk import Wrk, wrk_command
from rpslab.measure.servers.custom import Command
from rpslab.measure.trials import duet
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
        trials = [raw.trial for raw in run_trial(Wrk(), arms, how=Together(True, drain))]
        for arm in arms:
            Wrk().check(arm)  # neither is left stopped
    assert [(t.turn_ms, t.drained) for t in trials] == [(duet.TURN_MS, drain)] * 2
    # Arms that ran at once would swap with each of the scheduler's slices, a few milliseconds.
    turns = len(list(itertools.groupby(log.read_text().split())))
    assert 8 < turns < 4 * 1000 * session.options.load.duration / duet.TURN_MS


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
