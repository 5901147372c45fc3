"""Whether a sysctl belongs to a network namespace or to the machine. Kernels differ, so ask."""

from collections.abc import Sequence
from typing import Literal

from rpslab.measure.hosts.host import Host

ProbedScope = Literal["namespace", "host", "absent"]

# A new namespace shows a machine-wide key as read-only, or not at all.
_WRITABLE = "find /proc/sys/net -type f -perm -u+w"
_LIST = f"unshare --net {_WRITABLE} && echo --- && find /proc/sys -type f 2>/dev/null | cat"
_SWAP_SEPARATORS = str.maketrans("./", "/.")


def probed_scopes(host: Host, keys: Sequence[str]) -> dict[str, ProbedScope]:
    """In one round trip, changing nothing. Give it the machine itself: from inside a namespace,
    most machine-wide network keys are absent."""
    listing = host.run(_LIST, doing="list the sysctls of a new network namespace")
    own, every = (
        {path.removeprefix("/proc/sys/").translate(_SWAP_SEPARATORS) for path in part.splitlines()}
        for part in listing.split("---\n")
    )

    def scope(key: str) -> ProbedScope:
        if _on_loopback(key) in own:
            return "namespace"
        return "host" if key in every else "absent"

    return {key: scope(key) for key in keys}


def probed_scope(host: Host, key: str) -> ProbedScope:
    return probed_scopes(host, [key])[key]


def _on_loopback(key: str) -> str:
    """A new namespace has only that interface, so it stands for any other."""
    match key.split("."):
        case ["net", family, "conf" | "neigh" as table, nic, name] if nic not in ("all", "default"):
            return f"net.{family}.{table}.lo.{name}"
    return key
