"""Knobs that are a file: sysctls and sysfs."""

import re

from rpslab.measure.knobs.base import REAL_ROOT, Check, Knob, Scope, with_variables
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.running import RunningServer
from rpslab.measure.targets.base import Testbed

# A namespace shows a machine-wide key as read-only or not at all, but for these: some kernels
# let it write them, and the whole machine changes.
_LEAKS = re.compile(
    r"net\.(.*\.)?(nf_conntrack_(max|expect_max|buckets)|nf_hooks_lwtunnel|nf_log_all_netns"
    r"|tcp_allowed_congestion_control)"
)
_MOSTLY_MACHINE_WIDE = re.compile(r"net\.core\.(?!somaxconn$|txrehash$)")
_NAMESPACED_SYSFS = re.compile(r"/sys/class/net/\{nic\}/(queues/[\w*-]+/)?\w+")
_ROUTE_METRICS = {
    "net.ipv4.tcp_ecn": "features ecn",
    "net.ipv4.tcp_reordering": "reordering",
    "net.ipv4.tcp_rto_min_us": "rto_min",
    "net.ipv4.ip_default_ttl": "hoplimit",
}
_CHOSEN = r"sed 's/.*\[\(.*\)\].*/\1/'"  # `always [madvise] never` means madvise


def may_be_per_namespace(key: str) -> bool:
    """Whether it is safe to write inside a network namespace, if the kernel allows that."""
    return key.startswith("net.") and not _LEAKS.fullmatch(key)


class Sysctl(Knob):
    names = r"\w+(\.([\w-]+|\{nic\}))+"

    @property
    def scope(self) -> Scope:
        """A guess, for where there is no host to ask. `probe` asks."""
        is_own = may_be_per_namespace(self.name) and not _MOSTLY_MACHINE_WIDE.match(self.name)
        return "namespace" if is_own else "host"

    def probe(self, bed: Testbed, server: Server) -> str:
        host = bed.server.host
        may_be_own = host is not host.machine and may_be_per_namespace(self.name)
        writable = with_variables(bed.server, f"test -w {self.path} && cat {self.path}")
        if may_be_own and host.succeeds(writable):
            return ""
        return super().probe(bed, server)

    @property
    def path(self) -> str:
        return "/proc/sys/" + self.name.replace(".", "/").replace("{nic}", "$IF")

    def checks(self) -> list[Check]:
        return [
            (f"test -f {self.path}", "this kernel has no such sysctl here"),
            (f"test -w {self.path} && cat {self.path}", "it cannot be both read and written here"),
        ]

    def reader(self) -> str:
        return f"cat {self.path}"

    def writer(self) -> str:
        return f'echo "$value" > {self.path}'

    def masks(self) -> list[Check]:
        conf = "/proc/sys/net/ipv4/conf"
        if self.name.startswith("net.ipv4.conf.") and self.name.endswith(".rp_filter"):
            stricter = (
                f'[ "$(sort -n {conf}/all/rp_filter {conf}/$IF/rp_filter | tail -1)" -gt "$value" ]'
            )
            return [(stricter, "the higher of the interface's value and that of `all` counts")]
        if re.match(r"net\.ipv[46]\.(conf|neigh)\.default\.(?!gc_thresh|gc_interval)", self.name):
            return [("true", "`default` is for interfaces that are made later")]
        if metric := _ROUTE_METRICS.get(self.name):
            on_route = f"ip route show dev \"$IF\" | grep -q ' {metric}'"
            return [(on_route, f"a route sets {metric}, which overrides it")]
        return []

    def masked(self, bed: Testbed, running: RunningServer) -> str:
        if self.name == "net.core.busy_poll" and running.flags.get("backend") == "io_uring":
            return "it is for epoll and poll, and the server waits in io_uring"
        if self.name == "net.core.somaxconn" and self._queue_is_as_it_was(bed, running):
            return "the server asks listen() for a queue that the old limit already allowed"
        return super().masked(bed, running)

    def _queue_is_as_it_was(self, bed: Testbed, running: RunningServer) -> bool:
        """The queue is the shorter of somaxconn and what the server asks for."""
        script = f"ss -ltnH sport = :{running.port} | awk '{{ print $3; exit }}'"
        queue = bed.server.host.execute(with_variables(bed.server, script)).output.strip()
        old = bed.replaced.get(self.setting.key, "")
        if not (queue.isdecimal() and old.isdecimal()):
            return False
        return int(queue) <= int(old) and queue != self.value.strip()


class Sysfs(Knob):
    """The name is a path, in which `*` stands for every queue or CPU."""

    names = r"/sys(/([\w*-][\w.:*-]*|\{nic\}))+"

    @property
    def scope(self) -> Scope:
        return "namespace" if _NAMESPACED_SYSFS.fullmatch(self.name) else "host"

    @property
    def path(self) -> str:
        return self.name.replace("{nic}", "$IF")

    def checks(self) -> list[Check]:
        found = [(f"cat {self.path}", "this kernel or driver has no such file")]
        if self.scope == "namespace":
            found.append(REAL_ROOT)
        return found

    def reader(self) -> str:
        return f"cat {self.path} | {_CHOSEN} | sort -u"

    def writer(self) -> str:
        if "*" in self.path:
            return f'for file in {self.path}; do echo "$value" > "$file"; done'
        return f'echo "$value" > {self.path}'

    def masks(self) -> list[Check]:
        if not self.name.endswith(("/gro_flush_timeout", "/napi_defer_hard_irqs")):
            return []
        veth = "ethtool -i \"$IF\" | grep -q '^driver: veth'"
        no_gro = "ethtool -k \"$IF\" | grep -q '^generic-receive-offload: off'"
        return [(f"{veth} && {no_gro}", "with GRO off, a veth has no polling to defer")]

    def saver(self) -> str:
        return f'for file in {self.path}; do old=$({_CHOSEN} "$file"); echo "$file $old"; done'

    def restorer(self) -> str:
        return 'echo "$value" | while read -r file old; do echo "$old" > "$file"; done'
