"""Real TCP over the emulated path. A busy machine only makes things later, so these tests judge
the quickest of several, or a count. benchmarks/path.py measures the accuracy."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from lab_support import wait_for
from path_support import PORT, ask, iperf, serve
from rpslab.errors import LabError
from rpslab.measure.path.relay import obstacle, open_path
from rpslab.measure.targets.local import LocalTarget
from rpslab.store.path_record import PathRecord, path_problems

WIRING = "ls /sys/class/net; ip -4 -o address; tc qdisc show; tc filter show dev veth0 ingress"


@pytest.fixture
def ends():
    """The client and the server."""
    target = LocalTarget()
    with target.session(), target.testbed() as bed:
        yield bed.clients[0], bed.server


def relay_pid(path):
    (pid,) = {member.pid for member in path.relay.family()} - {path.relay.leader}
    return pid


@pytest.mark.parametrize("delay_ms", [5, 80])
def test_it_adds_the_round_trip_to_that_port_alone(ends, delay_ms):
    serve(ends[1])
    serve(ends[1], PORT + 1)
    path = open_path(*ends, PORT, delay_ms=delay_ms)
    assert ask(*ends, "ping", 15, PORT + 1)["least_rtt_us"] < 2500
    assert path.read().packets == 0
    quickest = 1000 * min(ask(*ends, "ping", 15)["seconds"])
    assert delay_ms <= quickest < delay_ms + 10  # benchmarks/path.py has the accuracy
    seen = path.read()
    assert delay_ms - 1 < seen.delay_ms <= seen.worst_delay_ms
    assert min(seen.packets_up, seen.packets_down) > 15


def test_loss_is_of_single_packets_and_the_rest_arrive_whole(ends):
    serve(ends[1])
    path = open_path(*ends, PORT, delay_ms=1, loss_percent=4)
    ends[1].host.run("ip route replace 198.18.0.0/24 dev veth0 rto_min 10ms")
    sent = ask(*ends, "download", 60_000_000)
    seen = path.read()
    # With 1,700 losses, a tenth is four standard deviations.
    assert seen.loss_percent == pytest.approx(4, rel=0.1)
    assert seen.packets_down == pytest.approx(sent["data_packets"], rel=0.01)
    assert 0.98 * seen.lost < sent["retransmitted"] < 1.5 * seen.lost
    bundles = int(ends[1].host.read("/sys/class/net/veth0/statistics/tx_packets"))
    assert bundles < 0.9 * seen.packets_down


def test_an_upload_is_split_with_right_checksums_and_held_to_the_bandwidth(ends):
    client, server = ends
    client.host.run("ethtool -K veth0 tx off")  # so that the checksums are finished, and checked
    server.host.run("ethtool -K veth0 rx off")
    serve(server)
    path = open_path(*ends, PORT, delay_ms=10, loss_percent=0, mbit=40)
    (seconds,) = ask(*ends, "upload", 3_000_000)["seconds"]
    assert seconds > 3_000_000 * 8 / 40e6
    assert path.read().bits_up == pytest.approx(3_000_000 * 8 * 1500 / 1448, rel=0.05)
    assert server.host.run("nstat -asz TcpInCsumErrors").split()[-2] == "0"


def test_the_bottleneck_holds_its_rate_and_queues_one_round_trip(ends):
    path = open_path(*ends, PORT, delay_ms=40, mbit=20)
    report = iperf(*ends, "--time 3 --interval 0.5 --congestion reno --get-server-output")
    rates = sorted(each["sum"]["bits_per_second"] for each in report["intervals"][1:])
    assert rates[len(rates) // 2] == pytest.approx(20e6 * 1448 / 1500, rel=0.05)
    seen = path.read()
    assert seen.queue_drops > 0
    assert (seen.lost, seen.too_big, seen.overruns) == (0, 0, 0)


def test_a_black_hole_hangs_large_replies_until_the_server_probes(ends):
    serve(ends[1])
    path = open_path(*ends, PORT, mtu=1400)
    ends[1].host.run(
        "sysctl net.ipv4.tcp_mtu_probing=0; ip route replace 198.18.0.0/24 dev veth0 rto_min 20ms"
    )
    assert ask(*ends, "download", 1400 - 52)["mss"] == 1448
    assert path.read().too_big == 0
    assert ask(*ends, "hangs", 1400 - 51)
    assert path.read().too_big > 0
    ends[1].host.run("sysctl net.ipv4.tcp_mtu_probing=1")
    assert ask(*ends, "download", 100_000)["mss"] <= 1400 - 52


def test_a_burst_of_connections_loses_nothing(ends):
    serve(ends[1], role="listen")
    path = open_path(*ends, PORT, delay_ms=20)
    ask(*ends, "burst", 4000)
    seen = path.read()
    assert seen.packets_up >= 2 * 4000
    assert (seen.overruns, seen.queue_drops, seen.lost) == (0, 0, 0)


def test_a_relay_that_falls_behind_says_so(ends):
    serve(ends[1], role="listen")
    path = open_path(*ends, PORT, delay_ms=400)
    client = ends[0].host
    client.run(f"ip link set {path.wiring.up} txqueuelen 100")
    dropped = f"/sys/class/net/{path.wiring.up}/statistics/tx_dropped"
    with ThreadPoolExecutor() as pool:
        os.kill(relay_pid(path), signal.SIGSTOP)
        burst = pool.submit(ask, *ends, "burst", 150)
        wait_for(lambda: int(client.read(dropped)) >= 50)
        os.kill(relay_pid(path), signal.SIGCONT)
        wait_for(lambda: int(client.read(dropped.replace("dropped", "packets"))) >= 100)
        client.run(f"kill -STOP {relay_pid(path)}; sleep 1; kill -CONT {relay_pid(path)}")
        assert burst.result() >= 50
    late, dropping = path_problems(400, 0, path.read())
    assert "not 400 ms" in late
    assert "should have carried" in dropping


def test_an_idle_relay_never_wakes_and_a_dead_one_is_an_error(ends):
    path = open_path(*ends, PORT, delay_ms=20)
    pid = relay_pid(path)
    woken = f"awk '/^voluntary/ {{ print $2 }}' /proc/{pid}/status"
    before, after = map(int, ends[0].host.run(f"{woken}; sleep 0.5; {woken}").split())
    assert after - before < 10
    os.kill(pid, signal.SIGKILL)
    wait_for(path.relay.exit_status)
    with pytest.raises(LabError, match="has stopped"):
        path.read()


def test_paths_share_an_interface_and_leave_it_as_it_was(ends):
    client, server = ends
    client.host.run("sysctl net.ipv4.conf.all.rp_filter=1")
    serve(server)
    serve(server, PORT + 1)
    before = [end.host.run(WIRING) for end in ends]
    with client.host.journal.scope():
        pid = relay_pid(open_path(*ends, PORT, delay_ms=10))
        with client.host.journal.scope():
            assert obstacle(client) == ""
            open_path(*ends, PORT + 1, delay_ms=30)
            assert ask(*ends, "ping", 1, PORT + 1)["least_rtt_us"] > 29_000
        assert ask(*ends, "ping", 1)["least_rtt_us"] > 9_000
        assert server.host.run(WIRING) == before[1]
    assert [end.host.run(WIRING) for end in ends] == before
    assert not client.host.succeeds(f"grep -q relay /proc/{pid}/cmdline")


def test_what_stands_in_the_way_is_named_and_left_alone(ends):
    client, server = ends
    assert obstacle(client, server) == ""
    with pytest.raises(LabError, match="both the client and the server"):
        open_path(replace(server), server, PORT, delay_ms=10)
    client.host.run("tc qdisc add dev veth0 clsact")
    with client.host.journal.scope(), pytest.raises(LabError, match="Use another client"):
        open_path(*ends, PORT, delay_ms=10)
    assert "clsact" in client.host.run(WIRING)


WITHOUT_ROOT = """
from rpslab.measure.hosts import privilege
from rpslab.measure.targets import local
from path_support import PORT, ask, serve
from rpslab.measure.path.relay import obstacle, open_path

local.elevate = lambda: privilege._start_broker("user-namespace", privilege._IN_USER_NAMESPACE)
target = local.LocalTarget()
with target.session(), target.testbed() as bed:
    ends = bed.clients[0], bed.server
    if not (reason := obstacle(*ends)):
        serve(bed.server)
        open_path(*ends, PORT, delay_ms=30)
    print(reason or ask(*ends, "ping", 1)["least_rtt_us"])
"""


@pytest.mark.parametrize("has_tun", [True, False])
def test_a_user_namespace_is_enough_if_it_can_open_tun(has_tun):
    hide = "" if has_tun else "mount -t tmpfs none /dev/net; "
    private = f'mount -t tmpfs none /var/tmp; {hide}exec "$@"'
    said = subprocess.check_output(
        ["unshare", "--mount", "sh", "-ec", private, "sh", sys.executable, "-c", WITHOUT_ROOT],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        text=True,
    )
    assert int(said) > 29_000 if has_tun else "--device /dev/net/tun" in said


@pytest.mark.parametrize(
    ("loss_percent", "changes", "expected"),
    [
        (0, {"delay_ms": 83, "worst_delay_ms": 300, "queue_drops": 900, "too_big": 900}, ""),
        (0, {"delay_ms": 85}, "85.0 ms"),
        (0, {"delay_ms": None}, "carried nothing"),
        (0, {"overruns": 50}, "dropped 50"),
        (1, {"overruns": 50}, ""),
        (1, {"overruns": 200}, "dropped 200"),
    ],
)
def test_a_trial_is_judged_by_the_mean_and_by_shares(loss_percent, changes, expected):
    quiet = dict.fromkeys(PathRecord.model_fields, 0) | {"delay_ms": 80, "packets_down": 100_000}
    found = path_problems(80, loss_percent, PathRecord(**quiet | changes))
    assert [expected in each for each in found] == ([True] if expected else [])
