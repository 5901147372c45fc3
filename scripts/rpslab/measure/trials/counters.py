"""The kernel's counters, read before and after a trial."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rpslab.measure.hosts.host import quote
from rpslab.measure.hosts.process import parse_family
from rpslab.measure.servers.running import RunningServer
from rpslab.measure.targets.base import Endpoint, Testbed
from rpslab.measure.trials.limit_counters import LIMITS_SCRIPT, limit_counters
from rpslab.store.records import CpuUse

SNAPSHOT = "cat /proc/uptime /proc/stat"
_NETWORK = "cat {0}/snmp {0}/netstat /proc/net/softnet_stat 2>/dev/null || :"
_COLUMNS = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")


def seconds_in(snapshot: str) -> float:
    return float(snapshot.split(maxsplit=1)[0])


def cpu_use(before: str, after: str, cpus: Sequence[int]) -> CpuUse:
    """The difference between two outputs of SNAPSHOT."""
    old, new = (
        {row[0]: row[1:] for row in map(str.split, text.splitlines()[1:])}
        for text in (before, after)
    )

    def rise(line: str, column: int = 0) -> int:
        return int(new[line][column]) - int(old[line][column])

    return CpuUse(
        cpus=len(cpus),
        seconds=round(seconds_in(after) - seconds_in(before), 5),
        ticks={name: sum(rise(f"cpu{n}", i) for n in cpus) for i, name in enumerate(_COLUMNS)},
        interrupts=rise("intr"),
        context_switches=rise("ctxt"),
        least_idle_ticks=min(rise(f"cpu{n}", 3) + rise(f"cpu{n}", 4) for n in cpus),
    )


def added_up(uses: Sequence[CpuUse]) -> CpuUse:
    return CpuUse(
        cpus=uses[0].cpus,
        seconds=round(sum(use.seconds for use in uses), 4),
        ticks={name: sum(use.ticks[name] for use in uses) for name in _COLUMNS},
        interrupts=sum(use.interrupts for use in uses),
        context_switches=sum(use.context_switches for use in uses),
    )


def network_counters(text: str) -> dict[str, int]:
    """By nstat's names. TCP's are the namespace's own, and softnet's the whole machine's."""
    rows = [line.split() for line in text.splitlines()]
    tcp = [row for row in rows if row[0] in ("Tcp:", "TcpExt:")]
    counters = {
        names[0].rstrip(":") + name: int(value)
        for names, values in zip(tcp[::2], tcp[1::2], strict=True)
        for name, value in zip(names[1:], values[1:], strict=True)
        if name != "CurrEstab"  # a level, not a count
    }
    cpus = [row for row in rows if not row[0].endswith(":")]
    for column, name in ((1, "SoftnetDropped"), (2, "SoftnetTimeSqueeze")):
        counters[name] = sum(int(row[column], 16) for row in cpus)
    return counters


@dataclass(frozen=True)
class ServerSnapshot:
    stat: str
    network: dict[str, int]
    user_seconds: float
    system_seconds: float
    service_seconds: float


def server_snapshot(running: RunningServer, after: bool = False) -> ServerSnapshot:
    # Listing the processes takes CPU time itself, so it stays outside the counters' window.
    order = -1 if after else 1
    scripts = [
        *(each.family_script for each in running.processes),
        LIMITS_SCRIPT,
        _NETWORK.format(running.process.network_folder),
        SNAPSHOT,
    ]
    output = running.process.host.run("; echo ---; ".join(scripts[::order]))
    family, *services, limits, network, stat = output.split("---\n")[::order]
    members = parse_family(family)
    return ServerSnapshot(
        stat,
        network_counters(network) | limit_counters(limits),
        sum(member.user_seconds for member in members),
        sum(member.system_seconds for member in members),
        sum(each.user_seconds + each.system_seconds for each in parse_family("".join(services))),
    )


def parse_allowances(ethtool_statistics: str) -> dict[str, int]:
    """ENA counts the packets that EC2 held back or dropped for going over a limit."""
    found = re.findall(r"^\s*(\w+_allowance_exceeded): (\d+)", ethtool_statistics, re.MULTILINE)
    return {name: int(count) for name, count in found}


def allowances(bed: Testbed, endpoint: Endpoint) -> Counter[str]:
    if not bed.can.real_nic:
        return Counter()
    return Counter(
        parse_allowances(endpoint.host.execute(f"ethtool -S {quote(endpoint.nic)}").output)
    )
