"""The path between client and server, with no HTTP on it: round-trip time and bandwidth."""

import re

from rpslab.measure.hosts.process import Process
from rpslab.measure.targets.base import Target, Testbed
from rpslab.store.records import Network
from rpslab.store.writer import Content


def _ping(bed: Testbed) -> str:
    return bed.clients[0].host.execute(f"ping -q -c 50 -i 0.01 -w 5 {bed.server.address}").output


def _iperf(bed: Testbed, port: int) -> str:
    server, client = bed.server, bed.clients[0]
    if not (server.host.has("iperf3") and client.host.has("iperf3")):
        return ""
    serve = f"taskset -c {server.cpu_list} iperf3 -s -1 -B {server.address} -p {port}"
    Process.start(
        server.host, "iperf3", server.host.unprivileged.wrap(serve), server.scratch("iperf")
    )
    send = f"taskset -c {client.cpu_list} iperf3 -c {server.address} -p {port} -t 2 -P 4 -f g -i 0"
    script = client.host.unprivileged.wrap(f"sleep 0.5; {send}")
    return client.host.execute(client.host.journal.tracked("iperf3", script)).output


def measure_network(target: Target, port: int) -> dict[str, Content]:
    with target.testbed() as bed:
        bed.reserve_clients()
        ping, iperf = _ping(bed), _iperf(bed, port)
    round_trip = re.search(r"= [\d.]+/([\d.]+)/", ping)
    bandwidth = re.search(r"\[SUM\].* ([\d.]+) Gbits/sec.*receiver", iperf)
    lacking = {"Round-trip time takes ping": round_trip, "Bandwidth takes iperf3": bandwidth}
    network = Network(
        round_trip_us=round(float(round_trip[1]) * 1000) if round_trip else None,
        gigabits=float(bandwidth[1]) if bandwidth else None,
        notes=[
            f"{what}, which is missing or got no answer." for what, m in lacking.items() if not m
        ],
    )
    return {"ping.txt": ping, "iperf3.txt": iperf, "network.json": network}
