"""What the local server's namespace starts from: the articles' host, or a copy of this one."""

import re
from dataclasses import dataclass
from pathlib import Path

from rpslab.measure.hosts.host import Host, Outcome, quote
from rpslab.measure.hosts.local import Machine
from rpslab.measure.hosts.privilege import Privilege
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.targets.host_rules import copy_rules
from rpslab.model.setting import Setting

_NET = "/proc/sys/net/"
_WRITABLE_SYSCTLS = (
    f"cd {_NET} && find * -type f -perm -600 ! -name '*key*' ! -name '*secret*' "
    "-exec grep -sH '' {} +"
)
_NUMBERS = re.compile(r"-?\d+([ ,-]+\d+)*")
# Other devices' keys, and those that could keep the client from reaching or pinging the server.
_NEVER_COPIED = re.compile(
    r"/neigh/|/conf/lo/|^ipv6/conf/(?!all/|default/)|/(arp_|drop_|icmp_echo_ignore_all|bindv6only)"
    r"|ping_group_range"  # a user namespace shows other numbers for the same groups
)


@dataclass(frozen=True)
class StartingHost:
    stock: tuple[Setting, ...] = ()
    sysctls: str = ":"  # shell for every server namespace, which then shows the host as found
    rules: str | None = ""  # shell for netfilter=host; None if the host's could not be copied
    notes: tuple[str, ...] = ()


_GRO = Setting(kind="offload", name="generic-receive-offload", value="on")
# A fresh namespace lacks what the articles remove, so stock rebuilds their starting host.
ARTICLES_HOST = StartingHost(
    stock=(
        Setting(kind="netfilter", value="docker"),
        Setting(kind="server-flag", name="seccomp", value="on"),
        Setting(kind="packet-socket", value="open"),
        Setting(kind="qdisc", value="pfifo_fast"),
        Setting(kind="congestion", value="cubic"),
        _GRO,
    )
)


def copy_this_host(machine: Machine, nic: str) -> StartingHost:
    """It only reads the host. `nic` stands for the device of its default route."""
    # Without root, the lab's own commands run in a namespace that is not the host's.
    host = machine if machine.privilege.is_real_root else Machine(Privilege("none"))
    routes = host.execute("ip route show default; ip -6 route show default").output
    device = next(iter(re.findall(r" dev (\S+)", routes)), "")
    fresh = _Fresh(machine, nic)
    sysctls, notes = _sysctls(fresh, device)
    rules, lacking = copy_rules(host, device or nic, nic, lambda s: not fresh.execute(s).status)
    stock = [Setting(kind="netfilter", value="host")] if rules else []
    stock += _differing(host, fresh, device)
    if not device:
        notes.append("This host has no default route, so the lab keeps a veth's qdisc and GRO.")
    return StartingHost(tuple(stock), sysctls, rules, (*notes, *lacking))


@dataclass(frozen=True)
class _Fresh:
    """Runs each script in a namespace like a testbed's, which goes when the script ends."""

    machine: Machine
    nic: str

    def execute(self, script: str) -> Outcome:
        whole = f"ip link add {self.nic} type veth peer name other; ip link set {self.nic} up\n"
        return self.machine.execute("unshare --net sh -e", (whole + script).encode())


def _differing(host: Host, fresh: _Fresh, device: str) -> list[Setting]:
    found = []
    knobs = [Setting(kind=kind, value="") for kind in ("packet-socket", "congestion")]
    for knob in [*knobs, Setting(kind="qdisc", value=""), _GRO] if device else knobs:
        reader = knob_for(knob).reader()
        ours = host.execute(f"IF={quote(device or 'lo')}\n{reader}").output.strip()
        if ours and ours != fresh.execute(f"IF={fresh.nic}\n{reader}").output.strip():
            found.append(knob.model_copy(update={"value": ours}))
    return found


def _sysctls(fresh: _Fresh, device: str) -> tuple[str, list[str]]:
    """A machine-wide sysctl reads the same in every namespace, so none is ever written."""
    listed = (line.partition(":") for line in fresh.execute(_WRITABLE_SYSCTLS).output.splitlines())
    usual = {path: " ".join(value.split()) for path, _, value in sorted(listed)}
    wanted, lacking = {}, []
    for path, value in usual.items():
        own = f"/conf/{fresh.nic}/"
        if _NEVER_COPIED.search(path) or "/conf/other/" in path or (own in path and not device):
            continue
        try:
            ours = " ".join(Path(_NET + path.replace(own, f"/conf/{device}/")).read_text().split())
        except OSError:
            lacking.append(path)
            continue
        # Writing `all` or `default` can change the device's own value, so that is written after.
        follows = any(path.replace(own, f"/conf/{each}/") in wanted for each in ("all", "default"))
        if (ours != value or follows) and _NUMBERS.fullmatch(ours):
            wanted[path] = ours
    writes = {path: f"echo '{value}' > {_NET}{path}" for path, value in wanted.items()}
    tried = "\n".join(f"if {write}; then echo {path}; fi" for path, write in writes.items())
    copied = fresh.execute(tried).output.split()
    lacking += [path for path in wanted if path not in copied]
    notes = []
    if copied:
        values = ", ".join(f"{_dotted(path)}={wanted[path]}" for path in copied)
        notes.append(f"The baseline has these sysctls from this host: {values}.")
    if lacking:
        names = ", ".join(map(_dotted, lacking))
        notes.append(f"These sysctls of this host could not be read or copied: {names}.")
    return "; ".join(writes[path] for path in copied) or ":", notes


def _dotted(path: str) -> str:
    return "net." + path.replace("/", ".")
