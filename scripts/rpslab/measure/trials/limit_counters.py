"""The catalogue's evidence that nstat lacks. What a host cannot show is left out, and is not 0."""

from collections.abc import Mapping

# Only the machine's first namespace shows the neighbour table's counters.
LIMITS_SCRIPT = (
    "grep -H '' /proc/net/stat/nf_conntrack /proc/1/net/stat/arp_cache /proc/net/protocols"
    " 2>/dev/null || true"
)
_SUMS = {
    "ConntrackTableFull": ("nf_conntrack", ("drop", "early_drop")),
    "NeighbourForcedCleanups": ("arp_cache", ("forced_gc_runs",)),
}
# A state, since the kernel counts only the moment at which pressure begins.
_PRESSURE = "TcpUnderMemoryPressure"
LIMIT_COUNTERS = {*_SUMS, _PRESSURE}


def limit_counters(text: str) -> dict[str, int]:
    """From the output of LIMITS_SCRIPT."""
    files: dict[str, list[list[str]]] = {}
    for path, _, row in (line.partition(":") for line in text.splitlines()):
        files.setdefault(path.rpartition("/")[2], []).append(row.split())
    tables = {
        file: [dict(zip(head, row, strict=False)) for row in rows]
        for file, (head, *rows) in files.items()
    }
    counters = {
        name: sum(int(cpu[column], 16) for cpu in tables[file] for column in columns)
        for name, (file, columns) in _SUMS.items()
        if file in tables
    }
    for protocol in tables.get("protocols", []):
        if protocol["protocol"] == "TCP":
            counters[_PRESSURE] = int(protocol["press"] == "yes")
    return counters


def rises(before: Mapping[str, int], after: Mapping[str, int]) -> dict[str, int]:
    return {
        name: max(value, before[name]) if name == _PRESSURE else value - before[name]
        for name, value in after.items()
        if name in before
    }
