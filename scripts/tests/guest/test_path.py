"""The relay against netem, which only the guest's kernel has. The path is slow enough to be the
limit even under emulation."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from path_support import PORT, iperf
from rpslab.measure.hosts.local import Namespace
from rpslab.measure.path.relay import open_path
from rpslab.measure.targets.base import Endpoint
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import SshTarget

pytestmark = pytest.mark.guest

DELAY_MS, MBIT = 200, 2
# netem's limit counts the packets that it delays (half a round trip's) as well as the queue.
LIMIT = round(1.5 * DELAY_MS / 1000 * MBIT * 1e6 / 8 / 1500)
NETEM = f"netem delay {DELAY_MS / 2}ms rate {MBIT}mbit -14 limit {LIMIT}"


def ends_of(target, name):
    """A client and a server with a router between them, where netem belongs."""
    client, router, server = (
        Namespace(target.server, f"{name}-{part}") for part in ("client", "router", "server")
    )
    seats = []
    for net, end in enumerate((client, server)):
        router.run(f"""set -e; ip link add to{net} type veth peer name lan netns {end.name}
            ip address add 198.18.{net}.1/24 dev to{net}; ip link set to{net} up
            echo 1 > /proc/sys/net/ipv4/ip_forward""")
        end.run(f"""set -e; ip address add 198.18.{net}.2/24 dev lan; ip link set lan up
            ip route add default via 198.18.{net}.1""")
        seats.append(Endpoint(end, (0, 1), "lan", f"198.18.{net}.2", target.work))
    return seats, router


def rate(ends, flags):
    report = iperf(*ends, f"--time 20 --omit 4 --congestion reno {flags}")
    return report["end"]["sum_received"]["bits_per_second"]


def test_the_relay_and_netem_agree(guest, hosts_file):
    target, paths = SshTarget(Inventory.read(hosts_file)), []
    with target.session():
        for name in ("netem", "relay"):
            ends, router = ends_of(target, name)
            if name == "netem":
                # netem would count and drop whole bundles.
                ends[1].host.run("ip link set lan gso_max_segs 1")
                router.run(f"for n in 0 1; do tc qdisc add dev to$n root {NETEM} || exit; done")
            else:
                open_path(*ends, PORT, delay_ms=DELAY_MS, mbit=MBIT)
            paths.append(ends)
        # Both at once, since the emulator's speed varies from minute to minute. Neither window
        # overflows the queue, so recovery from loss adds no noise.
        with ThreadPoolExecutor() as pool:
            by_bandwidth, by_round_trip = (
                list(pool.map(rate, paths, [f"--length 1K --window {window}"] * 2))
                for window in ("64K", "16K")
            )
    for netem, relay in (by_bandwidth, by_round_trip):
        assert relay == pytest.approx(netem, rel=0.1)
    assert max(by_round_trip) < 0.7 * min(by_bandwidth) < 0.7 * MBIT * 1e6
