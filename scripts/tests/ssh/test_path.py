"""The emulated path on real SSH hosts."""

import subprocess
import sys

from path_support import PORT, ask, serve
from rpslab.measure.path.relay import obstacle, open_path
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import SshTarget

WIRING = "ls /sys/class/net; ip -4 -o address; tc qdisc show"
KILLED = """
import os, sys
from pathlib import Path
from rpslab.measure.path.relay import open_path
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import SshTarget

target = SshTarget(Inventory.read(Path(sys.argv[1])))
with target.session(), target.testbed() as bed:
    open_path(bed.clients[0], bed.server, 8080, delay_ms=50)
    os.kill(os.getpid(), 9)
"""


def wiring(hosts):
    return [hosts.run(name, WIRING) for name in ("bench-server", "bench-load1", "bench-load2")]


def test_each_client_has_its_own_path_and_the_server_is_untouched(hosts):
    before, target = wiring(hosts), SshTarget(Inventory.read(hosts.file))
    with target.session(), target.testbed() as bed:
        server, (near, far) = bed.server, bed.clients
        serve(server)
        assert obstacle(near, server) == ""
        paths = [
            open_path(near, server, PORT, delay_ms=20),
            open_path(far, server, PORT, delay_ms=60),
        ]
        assert hosts.run("bench-server", WIRING) == before[0]
        assert [path.read().packets for path in paths] == [0, 0]  # SSH goes round them
        for client, delay_ms in ((near, 20), (far, 60)):
            quickest = 1000 * min(ask(client, server, "ping", 10)["seconds"])
            assert delay_ms <= quickest < delay_ms + 10  # benchmarks/path.py has the accuracy
        ask(near, server, "download", 1_000_000)
        assert [path.read().bits_down > 8_000_000 for path in paths] == [True, False]
    assert wiring(hosts) == before
    assert "relay" not in hosts.processes("bench-load1").values()


def test_a_killed_run_leaves_no_path_once_restored(hosts):
    before = wiring(hosts)
    assert subprocess.run([sys.executable, "-P", "-c", KILLED, hosts.file]).returncode == -9
    assert "rpslab-" in hosts.run("bench-load1", WIRING)
    SshTarget(Inventory.read(hosts.file)).restore()
    assert wiring(hosts) == before
    assert "relay" not in hosts.processes("bench-load1").values()
