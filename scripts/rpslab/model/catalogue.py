"""What the lab knows of each sysctl. The facts are in catalogue.toml, one entry a setting."""

import re
import tomllib
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict

# Whole families that are about security or policy, for the keys that have no entry.
_POLICY = re.compile(
    r"net\.ipv[46]\.conf\..*|net\.bridge\..*|net\.core\.bpf_.*|net\.ipv6\.bindv6only"
    r"|net\.ipv4\.(icmp_.*|ip_unprivileged_port_start|ping_group_range"
    r"|ip_local_reserved_ports|tcp_(challenge_ack_limit|fastopen_key))"
    r"|kernel\.(?!sched_|numa_balancing|timer_migration|nmi_watchdog).*"
    r"|fs\.(?!file-max|nr_open|aio-max-nr|epoll\.|pipe-).*|(user|dev|abi|debug)\..*"
    r"|vm\.(mmap_.*|overcommit_.*|panic_on_oom|oom_.*|memfd_noexec)"
)


class _Facts(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Condition(_Facts):
    key: str
    value: str


class LimitEvidence(_Facts):
    """If every counter was read and stayed 0, then the value in force was not the limit."""

    counters: tuple[str, ...]  # by nstat's names, or those of measure/trials/limit_counters.py
    never: str  # what it means that none rose
    would: str  # the load that would reach the setting
    raising_only: bool = False  # zeros at today's value settle that a higher one cannot help


class KnownSetting(_Facts):
    key: str
    does: str
    default: str = ""  # Linux's own; a distribution may set another
    default_varies: str = ""  # with what, if `default` is only a common case
    kernels: str = "Every maintained kernel"
    removed: str = ""
    usual: str = ""  # what public files give it when they change it; empty if not to be tried
    traffic: tuple[str, ...] = ()  # the kinds it is meant for or can harm, most telling first
    beyond_the_lab: str = ""  # what it is meant for, if that is no built-in kind
    pair: str = ""
    depends_on: str = ""
    only_if: Condition | None = None
    inert: str = ""  # why it does nothing for a TCP server
    inert_since: str = ""  # the first kernel of which that is true, if a maintained one is older
    policy: bool = False  # about security or policy, so never tried
    protects: str = ""  # what the `off` values switch off
    off: tuple[str, ...] = ()
    evidence: LimitEvidence | None = None
    command: str = ""  # shows whether it is the limit on a host
    reading: str = ""  # how to read that command's output
    risk: str = ""
    sources: tuple[str, ...]  # paths in Linux's source tree


@cache
def catalogue() -> dict[str, KnownSetting]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {key: KnownSetting(key=key, **facts) for key, facts in entries.items()}


def known(key: str) -> KnownSetting | None:
    """One interface's key has the entry of `conf.all` or `neigh.default`."""
    key = re.sub(r"^(net\.ipv[46]\.conf)\..+\.(?=\w+$)", r"\1.all.", key)
    key = re.sub(r"^(net\.ipv[46]\.neigh)\..+\.(?=\w+$)", r"\1.default.", key)
    return catalogue().get(key.replace("net.nf_conntrack_max", "net.netfilter.nf_conntrack_max"))


def is_policy(key: str) -> bool:
    entry = known(key)
    return entry.policy if entry else bool(_POLICY.fullmatch(key))


def protection_lost(key: str, value: str) -> str:
    """What this value switches off; empty if the lab knows of nothing."""
    entry = known(key)
    number = re.sub(r"^0x?0*(?=\d)", "", value.strip())  # the kernel reads 00 and 0x0 as 0
    return entry.protects if entry and number in entry.off else ""


def policy_reason(key: str, value: str) -> str:
    if lost := protection_lost(key, value):
        return f"This value switches off {lost}. It was not tried. Delete it unless you need that."
    return "It is a security or policy setting, which the lab neither tries nor judges."
