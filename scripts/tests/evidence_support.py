"""Reading the catalogue's evidence as a trial does, and the loads that need a whole machine."""

from rpslab.measure.trials.counters import network_counters
from rpslab.measure.trials.limit_counters import LIMITS_SCRIPT, limit_counters, rises
from rpslab.model.catalogue import catalogue

SNAPSHOT = (
    "cat /proc/net/snmp /proc/net/netstat /proc/net/softnet_stat; echo ---;"
    f" {LIMITS_SCRIPT}; echo ==="
)


def evidence_in(output, key):
    """The sum of the key's counters, between the two snapshots in this output."""
    before, after = (
        network_counters(network.strip()) | limit_counters(limits)
        for network, limits in (each.split("---\n") for each in output.split("===")[:2])
    )
    risen = rises(before, after)
    return sum(risen[name] for name in catalogue()[key].evidence.counters)


# Each is a function of guest/evidence_loads.pl, a value that it outgrows, and one that it does not.
MACHINE_WIDE = {
    "net.core.netdev_max_backlog": ("transfer", "2", "10000"),
    "net.core.netdev_budget": ("transfer", "1", "100000"),
    "net.core.netdev_budget_usecs": ("transfer", "8000", "10000000"),
    "net.ipv4.tcp_mem": ("unread_replies", "1 2 100000", "50000 60000 100000"),
    "net.ipv4.tcp_max_orphans": ("unread_replies", "1", "1000"),
    "net.netfilter.nf_conntrack_max": ("many_peers", "8", "1000"),
    "net.ipv4.neigh.default.gc_thresh3": ("many_peers", "16", "1024"),
}
