"""Looking at a host several times, at a cost that hardly grows with its connections."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import PurePosixPath
from shlex import join

from rpslab.errors import LabError
from rpslab.tune.diagnose.shell import Ask, Lines
from rpslab.tune.diagnose.sockets import (
    SocketState,
    Stretch,
    parse_sockets,
    port_filter,
    port_stripes,
)

MOST_FOLLOWED = 500  # connections
_FILES = (
    "/proc/uptime /proc/stat /proc/net/snmp /proc/net/netstat /proc/net/sockstat "
    "/proc/net/sockstat6 /proc/net/dev /proc/net/softnet_stat /proc/net/stat/nf_conntrack "
    "/proc/sys/net/netfilter/nf_conntrack_count /proc/sys/fs/file-nr"
)
SETTINGS = (
    "net.core.somaxconn",
    "net.core.netdev_max_backlog",
    "net.core.netdev_budget",
    "net.core.netdev_budget_usecs",
    "net.ipv4.tcp_wmem",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_tw_reuse",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.tcp_congestion_control",
    "net.ipv4.tcp_syncookies",
    "net.netfilter.nf_conntrack_max",
)
# A server may have closed a connection whose reply is still on its way.
_OPEN = "state established state close-wait state fin-wait-1 state last-ack"


@dataclass
class Look:
    lines: Lines
    listeners: dict[str, SocketState]
    connections: dict[str, SocketState]
    share: float  # of the port's connections, that were listed
    outgoing_ports: int = 0  # how many were listed

    def numbers(self, path: str) -> list[float]:
        return [float(word) for word in " ".join(self.lines[path]).split()]

    @property
    def clock(self) -> float:
        return self.numbers("/proc/uptime")[0]

    @cached_property
    def counters(self) -> dict[str, float]:
        """By nstat's names."""
        rows = [row.split() for f in ("snmp", "netstat") for row in self.lines[f"/proc/net/{f}"]]
        return {
            names[0].rstrip(":") + name: float(value)
            for names, values in zip(rows[::2], rows[1::2], strict=False)
            for name, value in zip(names[1:], values[1:], strict=False)
        }


@dataclass
class Watch:
    port: int
    settings: dict[str, str]
    processes: list[str]
    file_limits: dict[str, int]  # by /proc/PID/fd
    cgroups: list[str]  # the cpu.stat of the server's, and of those above it
    looks: list[Look]

    @property
    def seconds(self) -> float:
        return self.rise(lambda look: look.clock)

    def rise(self, reading: Callable[[Look], float]) -> float:
        return max(reading(self.looks[-1]) - reading(self.looks[0]), 0)

    def counted(self, counter: str) -> float:
        return self.rise(lambda look: look.counters.get(counter, 0))

    def setting(self, key: str) -> int:
        """Its last number, or 0 if it could not be read."""
        return int(self.settings.get(key, "0").split()[-1])

    def between_looks(self, of: Callable[[Look], dict[str, SocketState]]) -> list[Stretch]:
        return [
            Stretch(cookie, of(earlier).get(cookie), now, max(later.clock - earlier.clock, 0.01))
            for earlier, later in pairwise(self.looks)
            for cookie, now in of(later).items()
        ]

    @cached_property
    def stretches(self) -> list[Stretch]:
        return self.between_looks(lambda look: look.connections)


def watch_port(ask: Ask, port: int, seconds: float, place: str) -> Watch:
    paths = {key: f"/proc/sys/{key.replace('.', '/')}" for key in SETTINGS}
    found = ask(
        f"show /proc/self/mountinfo {join(paths.values())}\n"
        f"sockets listener -lp 'sport = :{port}'; count_sockets {_OPEN} 'sport = :{port}'"
    )
    if not found["listener"]:
        raise LabError(
            f"Nothing listens on TCP port {port} on {place}. `ss -ltn` there lists what does. "
            "For a server in a container, run this inside the container's network namespace."
        )
    settings = {key: " ".join(found[p][0].split()) for key, p in paths.items() if found[p]}
    mounts = found["/proc/self/mountinfo"]
    pids = _processes(ask, " ".join(found["listener"]), mounts)
    about = ask("show " + join(f"/proc/{pid}/{f}" for pid in pids for f in ("limits", "cgroup")))
    limits = {
        f"/proc/{pid}/fd": int(match[1])
        for pid in pids
        if (match := re.search(r"open files +(\d+)", " ".join(about[f"/proc/{pid}/limits"])))
    }
    groups = (line for pid in pids for line in about[f"/proc/{pid}/cgroup"])
    folders = {folder for line in groups for folder in _cgroup_folders(line, mounts)}
    watch = Watch(port, settings, pids, limits, sorted(f"{f}/cpu.stat" for f in folders), [])

    share, count = 1.0, float(found["count"][0])
    steps = max(round(seconds / 12), min(int(seconds * 2), 5))
    start = time.monotonic()
    for step in range(steps + 1):
        time.sleep(max(start + seconds * step / steps - time.monotonic(), 0))
        # It only shrinks, so that a socket which is new in a look is new on the host.
        while count * share > MOST_FOLLOWED and share > 1 / 2048:
            share /= 2
        watch.looks.append(_look(ask, watch, share))
        count = len(watch.looks[-1].connections) / share
    return watch


def _look(ask: Ask, watch: Watch, share: float) -> Look:
    ours = f"sport = :{watch.port}"
    some = f" and {port_filter('dport', port_stripes(0, 65535, share))}" if share < 1 else ""
    lines = ask(
        f"show {_FILES} {join([*watch.cgroups, *(f'/proc/{p}/stat' for p in watch.processes)])}\n"
        f"sockets listener -l '{ours}'; sockets connection -i {_OPEN} '{ours}{some}'\n"
        f"open_files {join(f'/proc/{pid}/fd' for pid in watch.processes)}"
    )
    if not lines["/proc/uptime"]:
        raise LabError("/proc cannot be read. diagnose needs a Linux host with /proc mounted.")
    sockets = (parse_sockets(lines.pop(label, [])) for label in ("listener", "connection"))
    look = Look(lines, next(sockets), next(sockets), share)
    if ports := watch.settings.get("net.ipv4.ip_local_port_range"):
        low, high = map(int, ports.split())
        totals = " ".join(lines["/proc/net/sockstat"] + lines["/proc/net/sockstat6"])
        in_use = sum(map(int, re.findall(r"(?:TCP6?: inuse|tw) (\d+)", totals)))
        if in_use > (high - low) / 2:
            stripes = port_stripes(low, high, min(MOST_FOLLOWED / (high + 1 - low), 1))
            lines.update(ask(f"outgoing '{port_filter('sport', stripes)}'"))
            look.outgoing_ports = sum(map(len, stripes))
    return look


def _processes(ask: Ask, listeners: str, mounts: list[str]) -> list[str]:
    """ss names only the user's own. Another's are taken from the service that holds the port."""
    pids = re.findall(r",pid=(\d+),", listeners)
    service = re.search(r" cgroup:(/\S+\.service|/\S*(docker|kubepods|libpod)\S+) ", listeners)
    if not pids and service:
        for folder in list(_cgroup_folders(f"0::{service[1]}", mounts))[:1]:
            pids = ask(join(["show", f"{folder}/cgroup.procs"]))[f"{folder}/cgroup.procs"]
    return sorted(set(pids), key=int)


def _cgroup_folders(membership: str, mounts: list[str]) -> Iterable[PurePosixPath]:
    """From a line of /proc/PID/cgroup, the folders where a CPU quota could be, innermost first."""
    _, controllers, name = membership.split(":", 2)
    for mount in map(str.split, mounts):
        root, point, kind, options = mount[3], mount[4], mount[-3], mount[-1]
        is_v1 = kind == "cgroup" and "cpu" in {*options.split(",")} & {*controllers.split(",")}
        if (is_v1 or (kind, controllers) == ("cgroup2", "")) and (
            group := PurePosixPath(name)
        ).is_relative_to(root):
            inner = group.relative_to(root)
            yield from (point / each for each in (inner, *inner.parents))
