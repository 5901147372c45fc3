"""Shared set-ups and sweeps, against real servers in namespaces."""

import json
import shutil

import pytest

from rpslab import load
from rpslab.analysis.verdicts import judge_run
from rpslab.errors import LabError
from rpslab.measure.load import oha
from rpslab.measure.targets.local import LocalTarget
from rpslab.store.measurements import share_over
from ssh.sshd_hosts import ADDRESSES, sshd_hosts

ROUTES = {"workloads": "on"}


def flag(name, value):
    return {"kind": "server-flag", "name": name, "value": value}


def sweep(lab, name, points, contrasts=None, generator="wrk"):
    declared = {"generator": generator, "points": points, "contrasts": contrasts or {}}
    return lab.measure({"name": lab.name, "sweeps": {name: declared}})


def stored(tmp_path):
    lab = load(tmp_path / "data")
    return lab, lab.opened[0]


def test_variants_share_a_setup_and_resume_alone(chapter, tmp_path):
    merged = [flag("coalesce", "on")]
    round = {
        "name": "coalescing",
        "brief": True,
        "against": [flag("workloads", "on"), flag("coalesce", "off")],
        "variants": {
            "deep": {"knobs": merged, "load": {"pipeline": 4}},
            "large": {"knobs": merged, "load": {"path": "/bytes/5000"}},
        },
    }
    lab = chapter("coalescing")
    lab.measure(round)
    deep, large = judge_run(stored(tmp_path)[1])
    for result in (deep, large):
        (a,), (b,) = result.pairs[0]["a"], result.pairs[0]["b"]
        assert "--coalesce off" in a.trial.server_command
        assert "--coalesce on" in b.trial.server_command
    assert b.measured.bytes / b.measured.requests > 5000

    kept = (deep.experiment.folder / "setup-01/record.json").read_text()
    shutil.rmtree(large.experiment.folder / "setup-01")
    lab.measure(round)
    deep, large = judge_run(stored(tmp_path)[1])
    assert len(large.pairs) == 1
    assert (deep.experiment.folder / "setup-01/record.json").read_text() == kept


def test_a_curve_leaves_out_what_the_testbed_lacks(chapter, tmp_path):
    points = {
        "few": {"x": 2, "load": {"connections": 2}},
        "large": {"x": 4, "flags": ROUTES, "load": {"path": "/bytes/9000"}},
        "crowd": {"x": 8, "client_hosts": 2, "load": {}},
    }
    lab = chapter("scaling")
    curve = sweep(lab, "mixed", points, {"more": ("few", "crowd")})
    tables, run = stored(tmp_path)
    assert "2 connections" in (run.folder / "scaling/mixed/setup-01/few1.wrk.txt").read_text()
    trials = tables.trials.set_index("arm")
    reply = trials.bytes_per_second / trials.rate
    assert reply["few"] < 200 and reply["large"] > 9000 and "crowd" not in reply
    assert list(tables.comparisons.verdict) == ["skipped"]
    assert "needs more client hosts" in str(curve.conditions())
    shutil.rmtree(run.folder / "scaling/mixed/setup-01")
    with pytest.raises(LabError, match="with other knobs, points"):
        sweep(lab, "mixed", {name: points[name] for name in ("few", "large")})


def test_messages_are_sent_and_stored(chapter, tmp_path):
    points = {n: {"series": n, "x": 128, "flags": {"transport": n}} for n in ("unix", "ring")}
    sweep(chapter("transports"), "messages", points, {"ring": ("unix", "ring")}, "messages")
    tables, run = stored(tmp_path)
    output = (run.folder / "transports/messages/setup-01/ring1.transports.txt").read_text()
    printed = json.loads(output.partition("rpslab:")[0])
    ring = tables.trials.set_index("arm").loc["ring"]
    assert ring.valid
    assert ring.rate == pytest.approx(printed["messages"] / printed["seconds"])


def test_without_its_generator_a_sweep_is_skipped_with_the_command(chapter, monkeypatch, tmp_path):
    monkeypatch.setattr(oha, "INSTALL", "echo no cargo here; false")
    monkeypatch.setattr(oha, "PROGRAM", "no-such-oha")
    points = {name: {"traffic": {"rate": 100}} for name in "xy"}
    sweep(chapter("long-tail"), "fixed-rate", points, {"z": ("x", "y")}, "oha")
    (row,) = stored(tmp_path)[0].comparisons.itertuples()
    assert row.verdict == "skipped"
    assert "(no cargo here)" in row.reason and "install -y cargo" in row.reason


def two_tiers(lab, tmp_path):
    """A back server is blocked for 100 ms of every 200, however slow the machine is."""
    traffic = {"rate": 1000, "slow_ms": 100, "clients": 2, "servers": 2, "tiers": 2}
    flags = ROUTES | {"blocking": "inline", "workers": 1}
    sweep(lab, "fixed-rate", {"tiers": {"flags": flags, "traffic": traffic}}, generator="oha")
    (setup,) = stored(tmp_path)[1].experiments()[-1].setups
    ((trial, measured),) = setup.measured
    assert ["/proxy/sleep" in command for command in trial.commands] == [False] * 4 + [True] * 2
    assert trial.problems == []
    assert sum(measured.histogram.values()) == 1000
    assert share_over(measured.histogram, 10_000) > 0.2


def test_a_stall_in_the_back_tier_reaches_the_clients(chapter, tmp_path):
    two_tiers(chapter("fan-out"), tmp_path)


def test_slow_requests_run_beside_wrk(chapter, tmp_path):
    flags, tail = ROUTES | {"blocking": "inline", "workers": 1}, {"rate": 500, "slow_ms": 100}
    points = {
        "calm": {"flags": flags, "load": {}},
        "stalled": {"flags": flags, "load": {}, "traffic": tail},
    }
    sweep(chapter("long-tail"), "peak", points, generator="wrk-beside-oha")
    (setup,) = stored(tmp_path)[1].experiments()[0].setups
    assert "/sleep/100000" in (setup.folder / "stalled1.beside.txt").read_text()
    assert max(setup.measured[1][1].histogram) > 80_000


def test_over_ssh(chapter, tmp_path, monkeypatch):
    here = LocalTarget()
    with here.session():  # the SSH hosts have a /var/tmp of their own, and no registry
        built = shutil.copy(oha.find_or_build(here.machine), tmp_path)
    monkeypatch.setattr("rpslab.measure.load.fixed_rate.find_or_build", lambda host: built)
    with sshd_hosts(tmp_path) as hosts:
        lab = chapter("scaling", target="ssh", hosts=str(hosts.file))
        points = {f"of-{n}": {"x": n, "client_hosts": n, "load": {}} for n in (1, 2)}
        sweep(lab, "clients", points)
        (setup,) = stored(tmp_path)[1].experiments()[0].setups
        assert [len(trial.outputs) for trial, _ in setup.measured] == [1, 2]
        two_tiers(lab, tmp_path)
        assert [hosts.leftovers(name) for name in ADDRESSES] == [[], [], []]


@pytest.mark.parametrize(
    ("points", "contrasts", "message"),
    [
        ({}, {}, "at least 1 item"),
        ({"a": {}}, {"x": ("a", "z")}, "names z"),
    ],
)
def test_a_faulty_sweep_is_refused_before_it_runs(chapter, tmp_path, points, contrasts, message):
    with pytest.raises(LabError, match=message):
        sweep(chapter("scaling"), "sweep", points, contrasts)
    assert not (tmp_path / "data").exists()
