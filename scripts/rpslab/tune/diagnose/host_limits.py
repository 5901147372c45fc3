"""The limits of the server's processes, its network namespace and its machine."""

from collections.abc import Callable, Iterator

from rpslab.tune.diagnose.result import LimitHit
from rpslab.tune.diagnose.watching import Look, Watch

_CPU_KINDS = ("programs", "programs", "kernel", "idle", "idle", *["interrupts"] * 2, "stolen")


def _rises(watch: Watch, table: Callable[[Look], dict[str, list[int]]]) -> dict[str, list[int]]:
    first, last = table(watch.looks[0]), table(watch.looks[-1])
    return {
        row: [max(new - old, 0) for old, new in zip(first[row], last[row], strict=False)]
        for row in last
        if row in first
    }


def _hex_column(look: Look, path: str, column: int, skip: int = 0) -> int:
    return sum(int(row.split()[column], 16) for row in look.lines[path][skip:])


def cpu_shares(watch: Watch) -> dict[str, dict[str, float]]:
    """For each CPU, the share of its time that went to each kind of work."""

    def ticks(look: Look) -> dict[str, list[int]]:
        rows = (row.split() for row in look.lines["/proc/stat"] if row.startswith("cpu"))
        return {row[0]: [int(word) for word in row[1:9]] for row in rows if row[0] != "cpu"}

    shares = {}
    for cpu, spent in _rises(watch, ticks).items():
        shares[cpu] = dict.fromkeys(_CPU_KINDS, 0.0)
        for kind, count in zip(_CPU_KINDS, spent, strict=False):
            shares[cpu][kind] += count / max(sum(spent), 1)
    return shares


def cpu_use(watch: Watch) -> dict[str, float]:
    def ticks(look: Look) -> dict[str, list[int]]:
        rows = {pid: look.lines[f"/proc/{pid}/stat"] for pid in watch.processes}
        after_name = {pid: row[-1].rpartition(")")[2].split() for pid, row in rows.items() if row}
        return {pid: [int(word) for word in row[11:13]] for pid, row in after_name.items()}

    shares = cpu_shares(watch).values()
    use = {kind: sum(cpu[kind] for cpu in shares) for kind in _CPU_KINDS if shares}
    if spent := _rises(watch, ticks).values():
        for column, kind in enumerate(("server_program", "server_kernel")):
            use[kind] = sum(each[column] for each in spent) / 100 / watch.seconds
    return {kind: round(cpus, 2) for kind, cpus in use.items()}


def handshake_queue(watch: Watch) -> Iterator[LimitHit]:
    cookies = watch.counted("TcpExtTCPReqQFullDoCookies")
    dropped = watch.counted("TcpExtTCPReqQFullDrop")
    # A full accept queue has the same cure, and a setting of 2 sends cookies to everyone.
    explained = (
        watch.counted("TcpExtListenOverflows") or watch.setting("net.ipv4.tcp_syncookies") == 2
    )
    if cookies + dropped and not explained:
        key = "net.core.somaxconn"
        backlogs = [each.backlog for each in watch.looks[0].listeners.values()]
        is_capped = watch.setting(key) in backlogs
        yield LimitHit(
            "handshake-queue",
            "namespace",
            dropped / (dropped + watch.counted("TcpPassiveOpens") + 1),
            f"Too many handshakes were half done: {cookies:,.0f} were answered with a SYN "
            f"cookie, and {dropped:,.0f} were dropped.",
            f"Unless this is a SYN flood, raise the backlog of listen(), which {key} caps, and "
            "restart the server. Keep net.ipv4.tcp_syncookies on.",
            (key, "net.ipv4.tcp_syncookies"),
            {key: str(max(4 * watch.setting(key), 4096))} if is_capped else {},
        )


def port_exhaustion(watch: Watch) -> Iterator[LimitHit]:
    ports, reuse = "net.ipv4.ip_local_port_range", "net.ipv4.tcp_tw_reuse"
    fullest = (0.0, 0, 0.0)
    for look in watch.looks:
        for row in look.lines["outgoing"]:
            port, is_loopback, held, waiting = map(int, row.split())
            if watch.setting(reuse) == 1 or (watch.setting(reuse) == 2 and is_loopback):
                held, waiting = held - waiting, 0
            fullest = max(fullest, (held / look.outgoing_ports, port, waiting / max(held, 1)))
    share, port, closed = fullest
    if share >= 0.9:
        low, high = map(int, watch.settings[ports].split())
        suggested = {ports: "10240 65535"} if high - low < 50_000 else {}
        yield LimitHit(
            "port-exhaustion",
            "namespace",
            min(share, 1),
            f"Outgoing connections to port {port} of one address held about {min(share, 1):.0%} "
            f"of the {high + 1 - low:,} local ports. {closed:.0%} of those were in TIME-WAIT.",
            "Keep those connections open and reuse them. Failing that, widen the range of ports, "
            "clear of any that you listen on, or spread the connections over more addresses.",
            (ports, reuse),
            suggested | ({reuse: "1"} if closed > 0.5 else {}),
        )


def conntrack_table(watch: Watch) -> Iterator[LimitHit]:
    key, path = "net.netfilter.nf_conntrack_max", "/proc/net/stat/nf_conntrack"
    count = "/proc/sys/net/netfilter/nf_conntrack_count"
    entries, most = max(sum(look.numbers(count)) for look in watch.looks), watch.setting(key)
    names = " ".join(watch.looks[0].lines[path][:1]).split()
    columns = [names.index(name) for name in ("drop", "early_drop") if name in names]
    drops = watch.rise(lambda look: sum(_hex_column(look, path, c, skip=1) for c in columns))
    # Packets are also dropped for other reasons, so drops alone do not show it.
    if most and entries >= (0.9 if drops else 0.99) * most:
        lost = f", and {drops:,.0f} packets or entries were dropped" if drops else ""
        yield LimitHit(
            "conntrack-table",
            "namespace",
            1,
            f"The firewall's table of connections held {entries:,.0f} of {most:,}{lost}.",
            f"Raise {key}, or exempt this port from tracking if no rule or NAT needs it.",
            (key,),
            {key: str(max(4 * most, 65536))},
        )


def packet_processing(watch: Watch) -> Iterator[LimitHit]:
    def column(number: int) -> float:
        return watch.rise(lambda look: _hex_column(look, "/proc/net/softnet_stat", number))

    handled, dropped, squeezed = map(column, range(3))
    if dropped >= 10:
        key = "net.core.netdev_max_backlog"
        yield LimitHit(
            "dropped-packets",
            "machine",
            min(10 * dropped / (handled + dropped), 1),
            f"{dropped:,.0f} received packets found a CPU's queue full, and were dropped.",
            f"Raise {key}. If the drops go on, spread the packets over more CPUs.",
            (key,),
            {key: str(4 * watch.setting(key))} if watch.setting(key) else {},
        )
    # Any busy host has a few. Each stands for about one budget of packets.
    if squeezed >= 10 * watch.seconds and (share := 300 * squeezed / max(handled, 1)) >= 0.1:
        keys = ("net.core.netdev_budget", "net.core.netdev_budget_usecs")
        yield LimitHit(
            "squeezed-packets",
            "machine",
            min(share, 1) / 10,
            f"The kernel broke off {squeezed:,.0f} times with received packets still waiting.",
            "Spread the packets over more CPUs, or give each turn a larger budget.",
            keys,
            {key: str(2 * watch.setting(key)) for key in keys if watch.setting(key)},
        )


def interface_drops(watch: Watch) -> Iterator[LimitHit]:
    def table(look: Look) -> dict[str, list[int]]:
        rows = (row.rpartition(":") for row in look.lines["/proc/net/dev"][2:])
        return {name.strip(): [int(word) for word in row.split()] for name, _, row in rows}

    for name, row in _rises(watch, table).items():
        packets, dropped = row[1] + row[9], row[3] + row[11]
        # A packet of an unknown protocol counts as dropped, and a LAN has one every few seconds.
        if dropped >= max(10 * watch.seconds, 0.001 * packets):
            yield LimitHit(
                "interface-drops",
                "namespace",
                min(10 * dropped / (packets + dropped), 1),
                f"{name} dropped {row[3]:,} packets coming in, and {row[11]:,} going out.",
                "`ethtool -S` says why. If a ring was full, enlarge it with `ethtool -G`.",
            )


def cpu_limits(watch: Watch) -> Iterator[LimitHit]:
    shares = cpu_shares(watch)
    ranked = sorted(((use["interrupts"], cpu) for cpu, use in shares.items()), reverse=True)
    if len(ranked) > 1 and ranked[0][0] >= max(0.5, 4 * ranked[1][0]):
        (share, cpu), (next_share, _) = ranked[:2]
        yield LimitHit(
            "one-cpu-interrupts",
            "machine",
            share,
            f"{cpu} spent {share:.0%} of its time on interrupts, and no other over "
            f"{next_share:.0%}.",
            "Give the network card more queues (`ethtool -L`), and spread their interrupts over "
            "the CPUs. If it has only one, turn on receive packet steering (rps_cpus).",
        )
    stolen = sum(use["stolen"] for use in shares.values())
    wanted = sum(1 - use["idle"] for use in shares.values())
    if stolen >= 0.1 * max(wanted, 1):
        yield LimitHit(
            "stolen-time",
            "machine",
            stolen / wanted,
            f"The hypervisor withheld {stolen / wanted:.0%} of the CPU time that was wanted.",
            "No setting helps. Check a burstable instance's credits, or move to dedicated CPUs.",
        )


def cgroup_throttling(watch: Watch) -> Iterator[LimitHit]:
    def table(look: Look) -> dict[str, list[int]]:
        stats = {path: dict(row.split() for row in look.lines[path]) for path in watch.cgroups}
        return {
            path: [int(stat["nr_throttled"]), int(stat["nr_periods"])]
            for path, stat in stats.items()
            if "nr_throttled" in stat
        }

    rises = _rises(watch, table)
    path = max(rises, key=lambda each: rises[each], default="")
    stopped, periods = rises.get(path, (0, 0))
    if stopped >= max(2, 0.02 * periods):
        yield LimitHit(
            "cgroup-throttling",
            "server",
            stopped / max(periods, stopped),
            f"The server's cgroup used up its CPU quota, and was stopped, in {stopped:,} of "
            f"{periods:,} periods ({path}).",
            "Raise or remove the quota: CPUQuota= in systemd, --cpus in Docker, or limits.cpu in "
            "Kubernetes.",
        )


def file_descriptors(watch: Watch) -> Iterator[LimitHit]:
    counts = (row.split() for look in watch.looks for row in look.lines["files"])
    uses = ((int(n), watch.file_limits[fd]) for fd, n in counts if watch.file_limits.get(fd))
    used, most = max(uses, key=lambda use: use[0] / use[1], default=(0, 1))
    if used >= 0.95 * most:
        yield LimitHit(
            "file-descriptors",
            "server",
            min(used / most, 1),
            f"One of the server's processes had {used:,} files open, of the {most:,} that it may.",
            f"Raise its limit to {max(4 * most, 65536)} and restart it: LimitNOFILE= in systemd, "
            "worker_rlimit_nofile in nginx, or `ulimit -n`.",
        )
    tables = (look.numbers("/proc/sys/fs/file-nr") or [0, 0, 1] for look in watch.looks)
    opened, _, allowed = max(tables)
    if opened >= 0.95 * allowed:
        yield LimitHit(
            "file-table",
            "machine",
            1,
            f"{opened:,.0f} files were open, of the {allowed:,.0f} that the kernel allows.",
            "Raise fs.file-max.",
            ("fs.file-max",),
            {"fs.file-max": str(4 * int(allowed))},
        )


# A cause comes before its symptoms, since limits of equal cost keep this order.
HOST_CHECKS = (
    file_descriptors,
    conntrack_table,
    port_exhaustion,
    cgroup_throttling,
    cpu_limits,
    packet_processing,
    interface_drops,
    handshake_queue,
)
