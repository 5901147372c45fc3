"""The SSH host, its journal and its dead-man timer, against real sshd servers."""

import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from hashlib import sha256

import pytest

from rpslab.errors import LabError
from rpslab.measure.hosts.host import ConnectionLost, Outcome
from rpslab.measure.hosts.process import Process
from rpslab.measure.hosts.ssh import SshHost
from rpslab.measure.hosts.ssh_session import Session
from rpslab.measure.servers.building import build
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import SshTarget
from ssh.sshd_hosts import CUT_THIS_CONNECTION

SETTING = "/proc/sys/net/core/somaxconn"  # each namespace has its own


@pytest.fixture
def server(hosts):
    return SshHost("bench-server", str(hosts.ssh_config))


def test_scripts_and_their_input_arrive_unchanged(server):
    awkward = 'it\'s "$HOME" `x` !\n\\ é'
    assert server.execute(f"cat <<'END'\n{awkward}\nEND\necho no >&2; exit 3") == Outcome(
        3, awkward + "\n", "no\n"
    )
    data = random.Random(1).randbytes(3_000_000)
    assert server.run("sha256sum", data).split()[0] == sha256(data).hexdigest()
    assert server.execute("true", b"input that nobody reads\n") == Outcome(0, "", "")
    assert server.run("echo still in step") == "still in step\n"


def test_a_script_that_overruns_is_ended(server):
    assert server.execute("sleep 600", timeout=0.2).status == 124


def test_commands_run_side_by_side(server):
    server.run("mkfifo /run/meet")
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(server.run, "cat /run/meet")
        server.run("echo hello >/run/meet")
        assert heard.result() == "hello\n"


def test_builds_that_are_asked_for_at_once_are_made_once(server, tmp_path, monkeypatch):
    # Each thread stands for a run, which would have a journal of its own.
    monkeypatch.setattr(server.journal, "scope", nullcontext)
    monkeypatch.setattr(server.journal, "tracked", lambda _, script: script)
    source = tmp_path / "source"
    source.write_text(os.urandom(8).hex())
    script = "echo began >>/run/builds; sleep 0.5; cp source made"
    building = partial(build, server, server.unprivileged, "twice", tmp_path, [source], script)
    server.run("install -m 666 /dev/null /run/builds")
    with ThreadPoolExecutor() as pool:
        (folder,) = {each.result() for each in [pool.submit(building) for _ in range(3)]}
    assert server.run(f"cat /run/builds {folder}/made") == f"began\n{source.read_text()}"


def test_jobs_at_once_share_their_round_trips_and_keep_their_order(server, monkeypatch):
    trips, real = [], Session.round_trip
    monkeypatch.setattr(Session, "round_trip", lambda s, r: trips.append(len(r)) or real(s, r))

    def job(n):
        first = server.run(f"echo {n} | tee -a /run/order").strip()
        return first, server.at_once([partial(server.run, "cat", b"x" * k) for k in range(n)])

    done = server.at_once([partial(job, n) for n in range(4)])
    assert done == [("0", []), ("1", [""]), ("2", ["", "x"]), ("3", ["", "x", "xx"])]
    assert trips == [4, 6]
    assert server.read("/run/order").split() == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    ("script", "failure"), [("exit 1", LabError), (CUT_THIS_CONNECTION, ConnectionLost)]
)
def test_a_failure_among_jobs_at_once_is_raised(server, script, failure):
    with pytest.raises(failure):
        server.at_once([partial(server.run, each) for each in ("true", script, "true")])
    assert server.run("echo still in step") == "still in step\n"


def test_two_runs_share_a_client_in_turns(hosts, tmp_path):
    (tmp_path / "turns").touch()
    shared = replace(Inventory.read(hosts.file), clients=("bench-load1",))
    first, second = (
        SshTarget(replace(shared, server=name, turns=str(tmp_path / "turns")))
        for name in ("bench-server", "bench-load2")
    )
    with first.session(), second.session(), second.testbed() as waiting:
        with ThreadPoolExecutor() as pool, first.testbed() as bed:
            bed.reserve_clients()
            load = Process.start(bed.clients[0].host, "load", "sleep 600", first.work + "/load")
            turn = pool.submit(lambda: waiting.reserve_clients() or hosts.processes("bench-load1"))
            with pytest.raises(TimeoutError):
                turn.result(timeout=0.3)
        assert load.leader not in turn.result()
    assert hosts.leftovers("bench-load1") == []


def test_the_test_hosts_cannot_change_this_machines_kernel(server):
    assert not server.succeeds("test -w /proc/sys/vm/swappiness")
    assert server.succeeds(f"test -w {SETTING}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("UserKnownHostsFile /dev/null", "check and accept its host key"),
        ("User nobody-here", "ssh-add"),
    ],
)
def test_a_refused_login_names_the_fix(hosts, tmp_path, line, message):
    config = tmp_path / "config"
    config.write_text(f"{line}\n{hosts.ssh_config.read_text()}")
    with pytest.raises(LabError, match=message):
        SshHost("bench-server", str(config))


def test_a_lost_connection_still_ends_in_a_restore(hosts):
    before = hosts.run("bench-server", f"cat {SETTING}")
    target = SshTarget(Inventory.read(hosts.file))
    with target.session():
        with pytest.raises(ConnectionLost), target.testbed() as testbed:
            host = testbed.server.host
            host.journal.record("somaxconn", f"echo {before} >{SETTING}")
            host.run(f"echo 77 >{SETTING}\n{CUT_THIS_CONNECTION}")
        assert host.read(SETTING).strip() == before
    assert hosts.leftovers("bench-server") == []


def test_the_testbed_is_found_by_route(hosts):
    # A bridge like Docker's comes first on both sides, and must not be chosen.
    for name in ("bench-server", "bench-load1"):
        hosts.run(name, "ip link add docker0 up type bridge; ip addr add 172.17.0.1/16 dev docker0")
    target = SshTarget(Inventory.read(hosts.file))
    with target.session(), target.testbed() as testbed:
        endpoints = [
            (endpoint.nic, endpoint.address) for endpoint in (testbed.server, *testbed.clients)
        ]
    assert endpoints == [("lan0", "10.99.0.1"), ("lan0", "10.99.0.2"), ("lan0", "10.99.0.3")]
    assert not target.no_claim


def test_load_goes_only_to_an_address_of_the_server(hosts):
    target = SshTarget(replace(Inventory.read(hosts.file), address="10.99.0.2"))
    with pytest.raises(LabError, match="not an address of bench-server"), target.session():
        pytest.fail("nothing may start")


def test_one_machine_under_two_names_claims_nothing(hosts):
    target = SshTarget(replace(Inventory.read(hosts.file), clients=("root@10.99.0.1:22",)))
    assert len(target.machines) == 1
    assert "own machine" in target.no_claim


CONTROLLER = f"""
import pathlib, sys
from rpslab.measure.hosts.process import Process
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import SshTarget
target = SshTarget(Inventory.read(pathlib.Path(sys.argv[1])))
with target.session():
    host = target.server
    host.journal.record("somaxconn", "echo " + host.read("{SETTING}").strip() + " >{SETTING}")
    host.run("echo 77 >{SETTING}")
    print(Process.start(host, "a server", "sleep 600", target.work + "/server").leader, flush=True)
    sys.stdin.read()
"""


def test_the_dead_man_timer_waits_for_a_live_controller_and_not_a_dead_one(hosts):
    before = hosts.run("bench-server", f"cat {SETTING}")
    with subprocess.Popen(
        [sys.executable, "-c", CONTROLLER, hosts.file],
        env=os.environ | {"RPSLAB_DEADMAN_SECONDS": "10"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as controller:
        try:
            leader = int(controller.stdout.readline())
            # Eight beats take longer than the timer allows for silence.
            hosts.wait_until("bench-server", "[ $(cat /var/lib/rpslab/journal/heartbeat) -ge 8 ]")
            assert hosts.run("bench-server", f"cat {SETTING}") == "77"
            with pytest.raises(LabError, match="still using it"):
                SshTarget(Inventory.read(hosts.file)).session().__enter__()
        finally:
            controller.send_signal(signal.SIGKILL)
    for name in ("bench-server", "bench-load1", "bench-load2"):
        hosts.wait_until(name, "[ ! -e /var/lib/rpslab/journal ]")
        assert hosts.leftovers(name) == []
    assert hosts.run("bench-server", f"cat {SETTING}") == before
    assert leader not in hosts.processes("bench-server")
