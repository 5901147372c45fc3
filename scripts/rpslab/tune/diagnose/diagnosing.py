"""From a watch to a diagnosis."""

from collections.abc import Iterator
from dataclasses import replace

from rpslab.tune.diagnose.host_limits import HOST_CHECKS, cpu_use
from rpslab.tune.diagnose.port_limits import PORT_CHECKS, listener_drops
from rpslab.tune.diagnose.result import Diagnosis, LimitHit, Unseen
from rpslab.tune.diagnose.shell import open_shell
from rpslab.tune.diagnose.traffic import seen_traffic
from rpslab.tune.diagnose.watching import SETTINGS, Watch, watch_port

_WIDER_THAN_THE_PORT = {
    "namespace": " This counts the whole network namespace, so it may not concern this port.",
    "machine": " This counts the whole machine, so it may not concern this port.",
}
_NEEDED = {
    "/proc/net/netstat": "Overflows of the queues of new connections",
    "/proc/net/softnet_stat": "Dropped and squeezed packets",
    "/proc/net/dev": "Drops at the interfaces",
    "/proc/stat": "CPU use, interrupts and stolen time",
    "/proc/sys/fs/file-nr": "The machine's open files",
}


def diagnose_port(port: int, host: str | None, seconds: float) -> Diagnosis:
    with open_shell(host) as ask:
        return diagnosis_of(watch_port(ask, port, seconds, host or "this machine"))


def diagnosis_of(watch: Watch) -> Diagnosis:
    hit = [_with_scope(each) for check in (*HOST_CHECKS, *PORT_CHECKS) for each in check(watch)]
    return Diagnosis(
        port=watch.port,
        seconds=round(watch.seconds, 1),
        limits=sorted(hit, key=lambda each: -each.cost),
        traffic=seen_traffic(watch),
        unseen=list(_unseen(watch)),
        notes=list(_notes(watch)),
        cpu=cpu_use(watch),
        in_force=watch.settings,
    )


def _with_scope(limit: LimitHit) -> LimitHit:
    evidence = limit.evidence + _WIDER_THAN_THE_PORT.get(limit.scope, "")
    return replace(limit, evidence=evidence, cost=round(limit.cost, 2))


def _notes(watch: Watch) -> Iterator[str]:
    if (overflows := watch.counted("TcpExtListenOverflows")) and listener_drops(watch) == 0:
        yield f"Another port's accept queue overflowed {overflows:,.0f} times. This one's did not."
    if not watch.looks[-1].listeners:
        yield "The server had stopped listening by the end."


def _unseen(watch: Watch) -> Iterator[Unseen]:
    first, last = watch.looks[0], watch.looks[-1]
    for path, what in _NEEDED.items():
        if not first.lines[path]:
            yield Unseen(what, f"{path} could not be read.")
    if missing := [key for key in SETTINGS if key not in watch.settings]:
        why = "This namespace or kernel does not show them, so no value is suggested for them."
        yield Unseen(", ".join(missing), why)
    if not watch.processes:
        yield Unseen(
            "The server's open files, CPU use and cgroup throttling",
            "This user cannot see which processes hold the port. Run as the server's user.",
        )
    else:
        if len(first.lines["files"]) < len(watch.processes) or not watch.file_limits:
            why = "Some of its processes are hidden from this user. Run as the server's user."
            yield Unseen("The server's open files", why)
        if not any(first.lines[path] for path in watch.cgroups):
            yield Unseen("cgroup throttling", "No cpu.stat of the server's could be read.")
        if ended := sum(not last.lines[f"/proc/{pid}/stat"] for pid in watch.processes):
            why = f"{ended} of its processes ended or were hidden, and new ones are not followed."
            yield Unseen("Part of the server's open files and CPU use", why)
    if not any(each["bytes_acked"] or each["bytes_received"] for each in watch.stretches):
        yield Unseen(
            "The traffic, buffers and retransmission",
            "No connection that was open at a look had carried data. The server was idle, its "
            "connections are very short, or ss gives no details here.",
        )
    if last.share < 1:
        why = f"To stay cheap, it followed 1 in {1 / last.share:.0f}. Counts of packets are theirs."
        yield Unseen("Most connections", why)
