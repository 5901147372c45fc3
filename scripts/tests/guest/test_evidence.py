"""The catalogue's machine-wide evidence shows when a setting is the limit, and only then."""

from pathlib import Path
from shlex import quote

import pytest

from evidence_support import MACHINE_WIDE, SNAPSHOT, evidence_in
from rpslab.model.catalogue import catalogue

pytestmark = pytest.mark.guest

LOADS = Path(__file__).with_name("evidence_loads.pl").read_text()
# Emulation is slow enough to use up the usual budgets.
ROOMY = {"net.core.netdev_budget": "100000", "net.core.netdev_budget_usecs": "10000000"}
WRITE_ONLY = "net.ipv4.route.flush"
SET_UP = {
    # Without offload, one write arrives as a batch of packets. The firewall makes each one slow.
    "transfer": f"""
        ip link set lo mtu 1500 up; ethtool -K lo tso off >/dev/null
        nft 'table ip t {{ chain slow {{ {"counter; " * 200} }}; chain c {{
            type filter hook input priority 0; {"jump slow; " * 200} }}; }}'
    """,
    "unread_replies": "ip link set lo mtu 1500 up",
    "many_peers": """
        printf '%s\\n' 'link set lo up' 'link add one type veth peer name two' 'link set one up' \\
            'link set two up' 'address add 192.0.2.1/24 dev one' | ip -batch -
        nft 'table ip t { chain c { type filter hook output priority 0; ct state new accept; }; }'
    """,
}


def evidence_with(guest, key, value, load):
    settings = ROOMY | {key: value}
    inside = f"{SET_UP[load]}\n{SNAPSHOT}; perl -e {quote(LOADS)} {load}; {SNAPSHOT}"
    output = guest.run(f"""
        modprobe nf_conntrack
        before=$(sysctl {" ".join(settings)})
        trap 'echo "$before" | sysctl -q -p -' EXIT
        sysctl -q {" ".join(quote(f"{name}={each}") for name, each in settings.items())}
        unshare --net sh -ec {quote(inside)}
    """)
    return evidence_in(output, key)


@pytest.mark.parametrize("key", MACHINE_WIDE)
def test_evidence_shows_only_at_the_limit(guest, key):
    load, too_low, enough = MACHINE_WIDE[key]
    assert evidence_with(guest, key, enough, load) == 0
    assert evidence_with(guest, key, too_low, load) > 0


def test_a_stock_kernel_has_each_key_at_its_default(guest):
    """Apart from the policy, which Debian sets."""
    lines = guest.run("modprobe nf_conntrack; sysctl -a").splitlines()
    found = {key: " ".join(value.split()) for key, _, value in (x.partition(" = ") for x in lines)}
    entries = [each for each in catalogue().values() if not each.policy]
    assert {each.key for each in entries if each.key not in found} == {
        each.key for each in entries if each.removed
    } | {WRITE_ONLY}
    fixed = [each for each in entries if each.default and not each.default_varies]
    assert {each.key: found[each.key] for each in fixed} == {e.key: e.default for e in fixed}
