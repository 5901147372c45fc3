"""Which of this machine's CPUs serve, and which send load."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

MOST_SERVER_CORES = 4  # as many as the articles' hosts had vCPUs


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def listed_cpus(ranges: str) -> set[int]:
    bounds = [part.split("-") for part in ranges.split(",") if part]
    return {cpu for bound in bounds for cpu in range(int(bound[0]), int(bound[-1]) + 1)}


def split_cpus(
    allowed: Iterable[int], devices: Path = Path("/sys/devices")
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """(server, client): one thread of each physical core, all of one type.

    With a single core, both get it.
    """
    efficiency_cores = listed_cpus(_text(devices / "cpu_atom/cpus"))
    by_type: dict[tuple[int, bool], dict[str, int]] = defaultdict(dict)
    for cpu in sorted(allowed):
        folder = devices / f"system/cpu/cpu{cpu}"
        kind = (int(_text(folder / "cpu_capacity") or 0), cpu not in efficiency_cores)
        core = _text(folder / "topology/thread_siblings_list") or str(cpu)
        by_type[kind].setdefault(core, cpu)
    best = max(by_type, key=lambda kind: (len(by_type[kind]) > 1, kind))
    cores = tuple(by_type[best].values())
    serving = min(max(len(cores) // 2, 1), MOST_SERVER_CORES)
    return cores[:serving], cores[serving : 3 * serving] or cores


def cpu_quota(
    membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> float | None:
    """The tightest limit, in CPUs, that a cgroup puts on this process."""
    limits = []
    for line in _text(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        for level in (Path(group), *Path(group).parents):
            folder = root / controllers / level.relative_to("/")
            version_1 = [_text(folder / f"cpu.cfs_{name}_us") for name in ("quota", "period")]
            quota, period = _text(folder / "cpu.max").split() or version_1
            if quota.isdigit():
                limits.append(int(quota) / int(period))
    return min(limits, default=None)


def cpu_mask(cpus: Iterable[int]) -> str:
    """As sysfs takes it: 32-bit words in hex, the highest first."""
    bits = sum(1 << cpu for cpu in cpus)
    shifts = reversed(range(0, bits.bit_length(), 32))
    return ",".join(f"{bits >> shift & 0xFFFFFFFF:08x}" for shift in shifts).lstrip("0")
