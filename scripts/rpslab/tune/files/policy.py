"""The sysctls that are about security or policy, and the values that switch a protection off."""

import re

_POLICY = re.compile(
    r"net\.ipv[46]\.conf\..*|net\.bridge\..*|net\.core\.bpf_.*|net\.ipv6\.bindv6only"
    r"|net\.ipv4\.(icmp_.*|ip_forward|ip_nonlocal_bind|ip_unprivileged_port_start|ping_group_range"
    r"|ip_local_reserved_ports|tcp_(syncookies|rfc1337|challenge_ack_limit|fastopen_key))"
    r"|kernel\.(?!sched_|numa_balancing|timer_migration|nmi_watchdog).*"
    r"|fs\.(?!file-max|nr_open|aio-max-nr|epoll\.|pipe-).*|(user|dev|abi|debug)\..*"
    r"|vm\.(mmap_.*|overcommit_.*|panic_on_oom|oom_.*|unprivileged_userfaultfd|memfd_noexec)"
)
# By the end of the key, and the value. From the kernel's admin-guide/sysctl and ip-sysctl pages.
_PROTECTIONS = {
    "tcp_syncookies=0": "SYN cookies, the protection against SYN floods",
    "randomize_va_space=0": "address randomisation, a protection against exploits",
    "randomize_va_space=1": "the heap's randomisation, a protection against exploits",
    "rp_filter=0": "a protection against forged source addresses",
    "accept_redirects=1|secure_redirects=0": "a protection against forged ICMP redirects",
    "accept_source_route=1": "the protection against packets that choose their own route",
    "icmp_echo_ignore_broadcasts=0|icmp_ratelimit=0": "a protection against ICMP floods",
    "kptr_restrict=0|dmesg_restrict=0": "a protection against leaks of kernel addresses",
    "perf_event_paranoid=(-1|0|1)": "the protection against any user profiling the kernel",
    "ptrace_scope=0": "the protection against a user's processes tracing one another",
    "unprivileged_bpf_disabled=0|bpf_jit_harden=0": "a protection against hostile BPF programs",
    "mmap_min_addr=0|unprivileged_userfaultfd=1": "a protection against kernel exploits",
    "protected_(hardlinks|symlinks|fifos|regular)=0": "a protection of files in shared folders",
    "suid_dumpable=1": "the protection of privileged programs' memory from core dumps",
}


def is_policy(key: str) -> bool:
    return bool(_POLICY.fullmatch(key))


def protection_lost(key: str, value: str) -> str:
    """What this value switches off; empty if the lab knows of nothing."""
    number = re.sub(r"^0x?0*(?=\d)", "", value)  # the kernel reads 00 and 0x0 as 0
    setting = f"{key.rpartition('.')[2]}={number}"
    return next((lost for names, lost in _PROTECTIONS.items() if re.fullmatch(names, setting)), "")


def policy_reason(key: str, value: str) -> str:
    if lost := protection_lost(key, value):
        return f"This value switches off {lost}. It was not tried. Delete it unless you need that."
    return "It is a security or policy setting, which the lab neither tries nor judges."
