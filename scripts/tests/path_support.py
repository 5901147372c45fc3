"""Running path_ends.py and iperf3 on a testbed's hosts."""

import json
import sys
from pathlib import Path

from lab_support import wait_for
from rpslab.measure.hosts.process import Process

PORT = 8080
_ENDS = f"{sys.executable} -I -S {Path(__file__).with_name('path_ends.py')}"


def _start(seat, script):
    process = Process.start(seat.host, "a server", script, seat.scratch("server"))
    wait_for(lambda: "listening" in process.log())


def serve(server, port=PORT, role="serve"):
    _start(server, f"{_ENDS} {role} {server.address} {port} 4096")


def ask(client, server, role, amount, port=PORT):
    return json.loads(client.host.run(f"{_ENDS} {role} {server.address} {port} {amount}"))


def iperf(client, server, flags):
    """One download. Returns iperf3's summary."""
    _start(server, f"iperf3 --server --one-off --forceflush -B {server.address} -p {PORT}")
    command = f"iperf3 --json --reverse -c {server.address} -p {PORT} {flags}"
    return json.loads(client.host.run(command, timeout=300))
