"""Runs inside the guest: one trial on `local` with the settings for locality, and what it saw.

Usage: one_trial.py JSOND, a binary that was built outside, since the guest would take minutes.
"""

import json
import sys

from rpslab.measure.load.wrk import Wrk
from rpslab.measure.servers.custom import choose_server
from rpslab.measure.session import open_session
from rpslab.measure.targets.local import LocalTarget
from rpslab.measure.trials.arms import live_arm
from rpslab.measure.trials.trial import run_trial
from rpslab.model.arm import Arm
from rpslab.model.options import parse_options
from rpslab.model.setting import Setting, layered
from rpslab.model.traffic import Traffic

KNOBS = [
    Setting(kind="server-flag", name="pin", value="on"),
    Setting(kind="server-flag", name="steer", value="on"),
    Setting(kind="xps", value="per-queue"),
    Setting(kind="qdisc", value="pfifo_fast"),
]

if __name__ == "__main__":
    options = parse_options({"profile": "smoke", "data": "data", "run": "run-test"})
    target, server = LocalTarget(), choose_server(options)
    server.binary = lambda *_: sys.argv[1]
    arm = Arm("a", server, layered(server.stock, KNOBS), Traffic(connections=64, duration=2))
    with open_session(target, options, server, print), live_arm(target, arm, 8080) as live:
        run_trial(Wrk(), [live])
        host, queues = live.bed.server.host, "/sys/class/net/veth0/queues"
        threads = " ".join(f"/proc/{pid}/task/*/status" for pid in live.running.pids())
        seen = {
            "server": target.server_cpus,
            "client": target.client_cpus,
            "workers": host.run(f"grep -h Cpus_allowed_list {threads} | cut -f2").split(),
            "xps": host.run(f"cat {queues}/tx-*/xps_cpus").split(),
            "rps": host.run(f"cat {queues}/rx-*/rps_cpus").split(),
            "qdiscs": host.run("tc -s qdisc"),
            "drift": live.drift(live.read_knobs()),
        }
    print(json.dumps(seen))
