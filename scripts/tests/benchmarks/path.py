"""The emulated path's accuracy: what was asked, against what the two ends measured.

Run it as root on a quiet machine: .venv/bin/python -P scripts/tests/benchmarks/path.py
"""

import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from path_support import PORT, ask, iperf, serve
from rpslab.measure.path.relay import open_path
from rpslab.measure.targets.local import LocalTarget
from rpslab.store.path_record import path_problems

PAYLOAD_SHARE = 1448 / 1500
# Room for 500 Mbit/s at 200 ms, so that the path is the limit and TCP is not.
BUFFERS = (
    "sysctl net.ipv4.tcp_rmem='4096 33554432 67108864' net.ipv4.tcp_wmem='4096 16384 67108864'"
)


def show(what, asked, measured, allowed, note=""):
    verdict = "ok" if abs(measured - asked) <= allowed else "OUT"
    error = f"{measured / asked - 1:+.1%}"
    print(f"{what:34}{asked:7g}{measured:10.2f}{error:>8}  {verdict:4}{note}", flush=True)


def round_trip(ends, delay_ms):
    serve(ends[1])
    path = open_path(*ends, PORT, delay_ms=delay_ms)
    measured = 1000 * statistics.median(ask(*ends, "ping", min(100, 1500 // delay_ms))["seconds"])
    note = f"the relay says {path.read().delay_ms:.2f}"
    show("round trip, ms", delay_ms, measured, max(1, 0.02 * delay_ms), note)


def bandwidth(ends, delay_ms, mbit, seconds):
    for end in ends:
        end.host.run(BUFFERS)
    path = open_path(*ends, PORT, delay_ms=delay_ms, mbit=mbit)
    report = iperf(*ends, f"--time {seconds} --congestion reno")
    # After a loss the receiver gets a window's worth at once, so a short span can read too high.
    rate = statistics.mean(each["sum"]["bits_per_second"] for each in report["intervals"][4:-1])
    seen = path.read()
    cpu = sum(each.user_seconds + each.system_seconds for each in path.relay.family())
    note = f"the relay says {seen.delay_ms:.2f} ms, and took {cpu / seconds:.0%} of a core"
    note = "; ".join([note, *path_problems(delay_ms, 0, seen)])
    show(f"Mbit/s, at {delay_ms} ms", mbit, rate / PAYLOAD_SHARE / 1e6, 0.05 * mbit, note)


def loss(ends, percent):
    serve(ends[1])
    path = open_path(*ends, PORT, delay_ms=1, loss_percent=percent, mbit=500)
    ends[1].host.run("ip route replace 198.18.0.0/24 dev veth0 rto_min 10ms")
    sent = ask(*ends, "download", 1448 * 100 * 1500 // percent)  # about 1,500 losses
    note = f"the relay says {path.read().loss_percent:.2f}"
    resent = 100 * sent["retransmitted"] / sent["data_packets"]
    show("loss, % (sent again by the server)", percent, resent, percent / 10, note)


CASES = [
    *((round_trip, delay_ms) for delay_ms in (2, 20, 80, 200)),
    (bandwidth, 80, 5, 10),
    (bandwidth, 80, 50, 10),
    (bandwidth, 20, 500, 10),
    (bandwidth, 200, 500, 30),
    (loss, 1),
    (loss, 5),
]

if __name__ == "__main__":
    print(f"{'':34}{'asked':>7}{'measured':>10}")
    target = LocalTarget()
    with target.session():
        for case, *values in CASES:
            with target.testbed() as bed:
                case((bed.clients[0], bed.server), *values)
