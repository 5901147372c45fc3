"""Finding a server that the lab did not start: by its listening socket, and then by its cgroup."""

import re
from dataclasses import dataclass

from rpslab.errors import LabError
from rpslab.measure.hosts.host import Host, quote
from rpslab.measure.hosts.process import Process
from rpslab.measure.targets.base import Endpoint

# They hold a container's port on its host, and do none of the server's work.
_FORWARDERS = {"docker-proxy", "rootlesskit", "rootlessport", "slirp4netns", "pasta", "pasta.avx2"}
_RULES = "{ nft list ruleset; iptables-save; } 2>/dev/null | grep -i dnat"
_NAMESPACE_WITH = """stat -Lc '%i %n' /proc/[0-9]*/ns/net 2>/dev/null | sort -unk1,1 |
while read -r _ path; do
    grep -sA1 -e '-- {address}$' "${{path%/ns/net}}/net/fib_trie" | grep -q 'host LOCAL' || continue
    [ "$path" -ef /proc/self/ns/net ] || echo "nsenter --net=$path"
    exit 0
done | grep . || ip -4 -o addr | grep -q ' inet {address}/'"""
_DESCENDANTS = """{ line[$1] = $0; parent[$1] = $3 }
END { for (pid in line) {
    for (up = pid; up in parent && !index(roots, " " up " "); up = parent[up]) {}
    if (up in parent) print line[pid]
} }"""
_WITHOUT_NAME = "sed 's/ (.*) / /'"  # which leaves /proc/PID/stat as family.awk prints it


class NotListening(LabError):
    """It may be starting."""


@dataclass(frozen=True)
class FoundProcess(Process):
    """The lab never signals it."""

    program: str
    holders: tuple[int, ...]  # of the listening sockets
    sockets: frozenset[str]  # their inodes
    cgroup: str  # its line in /proc/PID/cgroup; empty if it has none to itself
    own_network: bool

    @property
    def unit(self) -> str:
        found = re.search(r":/system\.slice/(?:[^/]+\.slice/)*([^/]+\.service)", self.cgroup)
        return found[1] if found else ""

    @property
    def network_folder(self) -> str:
        return f"/proc/{min(self.holders)}/net" if self.own_network else "/proc/net"

    @property
    def family_script(self) -> str:
        if not self.cgroup:
            roots = quote(f" {' '.join(map(str, self.holders))} ")
            every = f"cat /proc/[0-9]*/stat 2>/dev/null | {_WITHOUT_NAME}"
            return f"{every} | awk -v roots={roots} {quote(_DESCENDANTS)}"
        files = "/proc/[0-9]*/cgroup"
        inside = f"grep -lsxF {quote(self.cgroup)} {files}"
        below = f"grep -lsF {quote(f'{self.cgroup}/')} {files}"
        stats = "sed 's/cgroup$/stat/' | xargs -r cat 2>/dev/null"
        return f"{{ {inside}; {below}; }} | {stats} | {_WITHOUT_NAME}"

    def exit_status(self) -> str | None:
        # If something restarts it, the CPU time of the processes that ended is lost.
        stats = " ".join(f"/proc/{pid}/stat" for pid in self.holders)
        return None if self.host.succeeds(f"grep -qsv ') Z ' {stats}") else "unknown"

    def log(self) -> str:
        return ""


def _forwarded_to(host: Host, address: str, port: int) -> tuple[str, int] | None:
    """Where the firewall sends this port's connections, as it does for a container."""
    for rule in host.execute(_RULES).output.splitlines():
        to = re.search(r"(?:dnat(?: ip)? to|--to-destination) ([\d.]+)(?::(\d+))?", rule)
        only = re.search(r"(?:ip daddr|(?<!!) -d) ([\d.]+)(?:/32)? ", rule)
        is_ours = re.search(rf"tcp (--)?dport {port} ", rule) and (not only or only[1] == address)
        if to and is_ours:
            return to[1], int(to[2] or port)
    return None


def _own_cgroup(host: Host, pid: int) -> str:
    """One that it shares with a login, or with the whole machine, says nothing of the server."""
    listing = host.execute(f"cat /proc/{pid}/cgroup; echo ---; cat /proc/self/cgroup").output
    its, ours = (part.splitlines() for part in listing.split("---\n"))
    for line in sorted(its):  # version 2 first
        holds_us = any(f"{each}/".startswith(f"{line.rstrip('/')}/") for each in ours)
        is_login = re.search(r"/session-\w+\.scope$", line)
        if re.match(r"0::|\d+:name=systemd:", line) and not (holds_us or is_login):
            return line
    return ""


def find_server(endpoint: Endpoint, port: int) -> FoundProcess:
    host, address, enter = endpoint.host, endpoint.address, ""
    where = f"port {port} of {host.name}"
    if forwarded := _forwarded_to(host, address, port):
        address, port = forwarded
        found = host.execute(_NAMESPACE_WITH.format(address=address))
        if found.status:
            raise NotListening(
                f"The firewall sends {where} to {address}, which is neither that host nor a "
                "running container on it. Name the host that runs the server with --server-host."
            )
        enter = found.output.strip()
    sockets = host.run(f"{enter} ss -ltnpeH sport = :{port}").splitlines()
    bound = {line: re.sub(r"(%.*)?:\d+$", "", line.split()[3]) for line in sockets}
    reached = ("*", "0.0.0.0", address, f"[::ffff:{address}]")
    ours = "\n".join(line for line in sockets if bound[line] in reached)
    if sockets and not ours:
        raise NotListening(
            f"The server on {where} listens on {', '.join(sorted({*bound.values()}))} only, and "
            f"load would go to {address}. Have it listen there too, or change --address."
        )
    # systemd holds the socket too, if it made it.
    holders = {int(p): name for name, p in re.findall(r'\("(.*?)",pid=(\d+)', ours) if p != "1"}
    if not holders:
        raise NotListening(f"No server listens on {where}. Start it, or correct --url.")
    first = min(holders)
    if holders[first] in _FORWARDERS:
        raise NotListening(
            f"{holders[first]} holds {where}, and the lab cannot tell which container is behind "
            "it. Run the container with `--network host`."
        )
    inodes = frozenset(re.findall(r" ino:(\d+)", ours))
    cgroup = _own_cgroup(host, first)
    return FoundProcess(host, 0, "", holders[first], tuple(holders), inodes, cgroup, bool(enter))
