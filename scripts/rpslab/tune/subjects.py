"""What each sysctl is for: the load that is meant for it, and what shows that one reached it."""

import re
from dataclasses import dataclass

from rpslab.model.setting import Setting

REMOVED = {
    "net.ipv4.tcp_tw_recycle": "Linux 4.12 removed it",
    "kernel.sched_migration_cost_ns": "Linux 5.13 moved it to debugfs",
    "kernel.sched_min_granularity_ns": "Linux 5.13 moved it to debugfs",
    "kernel.sched_wakeup_granularity_ns": "Linux 5.13 moved it to debugfs",
}


@dataclass(frozen=True)
class Subject:
    names: str  # a pattern for the end of a knob's key
    load: str = ""  # the screen that is meant for it: churn or large
    counters: tuple[str, ...] = ()  # by nstat's names; one rises when it comes into play
    never: str = ""  # what it means that none did
    would: str = ""  # the load that would reach it


_CHURN = "many new connections, as with `-p keep_alive false`"
_SUBJECTS = (
    Subject(
        "somaxconn|tcp_abort_on_overflow",
        "churn",
        ("TcpExtListenOverflows",),
        "the accept queue never overflowed",
        f"a burst of {_CHURN}",
    ),
    Subject(
        "tcp_max_syn_backlog",
        "churn",
        ("TcpExtTCPReqQFullDoCookies", "TcpExtTCPReqQFullDrop", "TcpExtListenDrops"),
        "the queue of half-open connections never filled",
        f"a burst of {_CHURN}",
    ),
    Subject(
        "tcp_max_tw_buckets",
        "churn",
        ("TcpExtTCPTimeWaitOverflow",),
        "the table of closed connections never filled",
        _CHURN,
    ),
    Subject(
        "tcp_fin_timeout|tcp_max_orphans|tcp_orphan_retries",
        "churn",
        ("TcpExtTCPAbortOnTimeout", "TcpExtTCPAbortOnMemory", "TcpExtTCPAbortOnLinger"),
        "no connection had to be given up as it closed",
        "clients that go silent in the middle of closing",
    ),
    Subject(
        "tcp_tw_reuse|ip_local_port_range|tcp_syn_retries",
        counters=("TcpActiveOpens",),
        never="the server opened no connection of its own",
        would="a server that connects to a back end (`--service`)",
    ),
    Subject(
        "netdev_max_backlog",
        counters=("SoftnetDropped",),
        never="no packet was dropped from the backlog",
        would="more packets than the CPUs can take in",
    ),
    Subject(
        "netdev_budget|netdev_budget_usecs",
        counters=("SoftnetTimeSqueeze",),
        never="polling never ran out of its budget",
        would="more packets than one poll can take in",
    ),
    Subject(
        r"tcp_keepalive_\w+",
        counters=("TcpExtTCPKeepAlive",),
        never="no keep-alive probe was sent",
        would="connections that stay idle",
    ),
    Subject(
        "tcp_fastopen",
        counters=tuple(f"TcpExtTCPFastOpen{end}" for end in ("Passive", "CookieReqd", "Active")),
        never="no client asked for Fast Open",
        would="a client that does, which wrk is not",
    ),
    Subject(
        r"tcp_([df]?sack|frto|recovery|early_retrans|retries[12]|synack_retries|reordering|mtu_probing)",
        counters=("TcpRetransSegs",),
        never="nothing was retransmitted",
        would="a path with loss, as with `-p loss_percent 1`",
    ),
    Subject(
        "tcp_mem",
        "large",
        ("TcpExtTCPMemoryPressures",),
        "TCP never ran short of memory",
        "many connections with full buffers",
    ),
    Subject(
        "tcp_rmem|rmem_max|rmem_default|tcp_moderate_rcvbuf|tcp_adv_win_scale",
        counters=("TcpExtTCPToZeroWindowAdv", "TcpExtPruneCalled", "TcpExtTCPRcvQDrop"),
        never="no receive buffer filled",
        would="large uploads over a long path",
    ),
    Subject(
        "congestion|qdisc|wmem_max|wmem_default"
        "|tcp_(wmem|window_scaling|notsent_lowat|slow_start_after_idle|limit_output_bytes|ecn)",
        "large",
    ),
    Subject("tcp_timestamps|tcp_no_metrics_save", "churn"),
    Subject(r"netfilter|nf_conntrack_\w+", "churn"),
)


def subject_of(setting: Setting) -> Subject:
    name = re.split(r"[. ]", setting.key)[-1]
    return next((each for each in _SUBJECTS if re.fullmatch(each.names, name)), Subject(""))
