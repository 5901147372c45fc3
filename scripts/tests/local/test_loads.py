"""The load is what was asked for, and a trial that measured something else says so."""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from rpslab import LabError, load
from rpslab.analysis.gate import gate
from rpslab.measure.load.wrk import Wrk
from rpslab.measure.loop import measure
from rpslab.measure.servers.custom import Command
from rpslab.measure.trials.arms import live_arm
from rpslab.measure.trials.trial import run_trial
from rpslab.model.arm import Arm, two_arms
from rpslab.model.experiment import Experiment
from rpslab.model.request_mix import read_mix
from rpslab.model.setting import Setting
from rpslab.model.traffic import Traffic

ODD = f"{sys.executable} {Path(__file__).with_name('odd_server.py')} {{host}} {{port}}"


def compared(session, kind):
    session.server = Command(f"{ODD} {kind}", duet=True)
    session.options = session.options.model_copy(
        update={"setups": 1, "connections": 64, "path": "/"}
    )
    session.provision()
    measure(
        session, [Experiment("x", "x", two_arms(session.server, [], []), bare=True, role="round")]
    )
    lab = load(session.options.data)
    return lab.comparisons.iloc[0], lab.results(lab.opened[0])[0]


def one_trial(session, command, settings=(), **asked):
    spec = Arm(
        "a", Command(command, False), settings, Traffic(connections=8, duration=0.6, **asked)
    )
    with live_arm(session.target, spec, 8080) as arm:
        return run_trial(Wrk(), [arm])[0].trial


@pytest.mark.parametrize("status", ["302", "204"])
def test_a_reply_that_changes_under_load_is_invalid(session, status):
    row, _ = compared(session, status)
    assert row.verdict == "invalid"
    assert f"such as {status}" in row.reason


@pytest.mark.parametrize(
    ("kind", "said", "in_doubt"),
    [
        ("starves", "of the 64 connections, and p99 leaves out", True),
        ("shrinks", "may be another reply", True),
        ("hangs-up", "closed each connection after 1 request,", False),
    ],
)
def test_what_a_valid_trial_did_not_measure_is_said(session, kind, said, in_doubt):
    row, result = compared(session, kind)
    assert row.verdict == "inconclusive"
    assert said in row.warning
    if in_doubt:
        sure = replace(result.estimate, low=0.99, high=1.01)
        assert gate(replace(result, verdict="faster", estimate=sure), 3).outcome == "undecided"


def test_a_server_that_is_still_starting_is_waited_for(session):
    row, result = compared(session, "late")
    assert row.verdict == "inconclusive"
    assert result.said("remarks") == []


def test_the_server_sees_the_mix(session, tmp_path):
    (tmp_path / "mix").write_text(
        "\ufeff# shop\r\n70%\tget /a?x=1\r\n\r\n25 POST /b # cart\r\n5 GET /c"
    )
    one_trial(session, f"{ODD} plain {tmp_path}/log", mix=read_mix(str(tmp_path / "mix")))
    seen = Counter(line.partition(" ")[2] for line in (tmp_path / "log").read_text().splitlines())
    shares = {request: 100 * count / seen.total() for request, count in seen.items()}
    assert shares == pytest.approx({"GET /a?x=1": 70, "POST /b": 25, "GET /c": 5}, abs=2)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("GET /a", "line 1 is not"),
        ("1 GET /\n2 HEAD /", "line 2 is a HEAD"),
        ("0 GET /", "0 requests"),
    ],
)
@pytest.mark.quick
def test_a_bad_mix_gets_one_line(tmp_path, text, said):
    (tmp_path / "mix").write_text(text)
    with pytest.raises(LabError, match=f"^[^\n]*{said}[^\n]*$"):
        read_mix(str(tmp_path / "mix"))


def test_churn_opens_a_connection_for_each_request(session, tmp_path):
    trial = one_trial(session, f"{ODD} plain {tmp_path}/log", keep_alive=False)
    connections = [line.split()[0] for line in (tmp_path / "log").read_text().splitlines()]
    assert len(set(connections)) == len(connections) > 100
    assert trial.counters["TcpPassiveOpens"] == pytest.approx(len(connections), abs=20)


def test_a_log_is_capped(session):
    spec = Arm("a", Command(f"{ODD} chatty", False), [], Traffic(connections=8, duration=1))
    with live_arm(session.target, spec, 8080) as arm:
        (raw,) = run_trial(Wrk(), [arm])
        size = arm.bed.server.host.run(f"sleep 1.5; stat -c %s {arm.running.process.files}.log")
    assert raw.trial.counters["TcpOutSegs"] * 2000 > 2 << 20 > int(size)


def test_nothing_is_started_beside_a_server_whose_log_is_quiet(session):
    spec = Arm("a", Command(f"{ODD} plain", False), [], Traffic(connections=8))
    with live_arm(session.target, spec, 8080) as arm:
        # A process's 11th figure counts the page faults of the children that it has waited for.
        faults = "for pid in $(ip netns pids {}); do cut -d' ' -f1,11 /proc/$pid/stat; done"
        look = f"sleep 1.5; {faults.format(arm.bed.server.host.name)}"
        first, second = (arm.bed.server.host.machine.run(look) for _ in range(2))
    assert len(first.splitlines()) >= 3  # the server, its leader and the log's trimmer
    assert second == first


@pytest.mark.parametrize(
    ("knobs", "why"),
    [
        ([("sysctl", "net.core.somaxconn", "9000")], "the old limit already allowed"),
        ([("sysctl", "net.core.somaxconn", "500")], ""),
        ([("sysfs", "/sys/class/net/{nic}/gro_flush_timeout", "1000")], "with GRO off"),
        (
            [
                ("sysctl", f"net.ipv4.conf.{nic}.rp_filter", v)
                for nic, v in [("all", "2"), ("{nic}", "0")]
            ],
            "the higher of",
        ),
    ],
)
def test_a_knob_that_another_masks_is_named(session, knobs, why):
    settings = [Setting(kind=kind, name=name, value=value) for kind, name, value in knobs]
    masked = one_trial(session, f"{ODD} plain", settings).masked
    assert [why in each for each in masked.values()] == [True] * bool(why)


def test_somaxconn_is_not_masked_when_the_queue_grew(session):
    raised = Setting(kind="sysctl", name="net.core.somaxconn", value="262144")
    trial = one_trial(session, f"{ODD} long-queue", [raised])
    assert (trial.in_force["listen backlog"], trial.masked) == ("65535", {})


def test_the_congestion_sysctl_is_not_masked_by_stocks_route(session):
    reno = Setting(kind="sysctl", name="net.ipv4.tcp_congestion_control", value="reno")
    with session.planner() as planner:
        found = reno.model_copy(
            update={"value": planner.bed.server.host.run("sysctl -n " + reno.name).strip()}
        )
        plans = [
            planner.plan(Experiment("x", "x", two_arms(session.server, [], [s])))
            for s in (reno, found)
        ]
    assert bool(plans[1].plan.not_run) == (found.value == "cubic")
    with live_arm(session.target, plans[0].arms[1], 8080) as arm:
        assert arm.in_force["congestion control"] == "reno"
