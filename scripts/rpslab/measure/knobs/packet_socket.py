"""All-protocol packet sockets, which are shown every packet. dhclient keeps one open."""

import sys
from pathlib import Path

from rpslab.measure.hosts.host import quote
from rpslab.measure.knobs.base import Check, Knob, Scope
from rpslab.measure.targets.base import Testbed

_LISTENER = Path(__file__).with_name("packet_listener.py")
_READER = 'awk \'$4 == "0003" { n++ } END { print n ? "open" : "none" }\' /proc/net/packet'
_HOLDERS = r"""ss -0pH | awk '$4 ~ /^\*:/'"""  # `*` is ss's name for all protocols
_DHCLIENTS = rf"""{_HOLDERS} | sed -n 's/.*"dhclient",pid=\([0-9]*\).*/\1/p' | sort -u"""


class PacketSocket(Knob):
    risky = True  # with no DHCP client the lease runs out
    values = ("open", "none")
    stock_only = "open"

    @property
    def scope(self) -> Scope:
        return "namespace"

    def checks(self) -> list[Check]:
        return [
            ("test -e /proc/net/packet", "this kernel has no packet sockets"),
            (
                f"! {_HOLDERS} | grep -v '\"dhclient\"'",
                "a program other than dhclient holds a packet socket (see `ss -0p`), and the "
                "lab will not stop it",
            ),
        ]

    def reader(self) -> str:
        return _READER

    def writer(self) -> str:
        return f"""\
# Keep the address after its lease runs out, then let dhclient go without releasing it.
ip -4 -o addr show dev "$IF" dynamic | while read -r _ _ _ address _; do
    ip addr change "$address" dev "$IF" valid_lft forever preferred_lft forever
done
for pid in $({_DHCLIENTS}); do
    kill "$pid"; while [ -e "/proc/$pid/fd/0" ]; do sleep 0.1; done
done"""

    def saver(self) -> str:
        as_words = r"""sed -z "s/'/'\\\\''/g; s/.*/'&'/" /proc/$pid/cmdline | tr '\0' ' '"""
        return f"for pid in $({_DHCLIENTS}); do {as_words}; echo; done"

    def restorer(self) -> str:
        # Started again as it was, dhclient renews the lease and gives the address its lifetime.
        return f"""\
[ -z "$({_DHCLIENTS})" ] || exit 0
echo "$value" | while read -r command; do
    [ -z "$command" ] || eval "setsid -f $command" </dev/null >/dev/null 2>&1
done
[ -z "$value" ] ||
    timeout 30 sh -c "until grep -q ' 0003 ' /proc/net/packet; do sleep 0.1; done"
"""

    def apply(self, bed: Testbed) -> None:
        if self.value == "none":
            super().apply(bed)
            return
        endpoint = bed.server
        listen = f"exec {quote(sys.executable)} -I -S {quote(_LISTENER)} {quote(endpoint.nic)}"
        if not bed.throwaway:  # or it ends with the namespace, and nobody waits for that
            listen = endpoint.host.journal.tracked("the packet listener", listen)
        start = f"({listen} </dev/null 2>/dev/null &) | read -r _"
        endpoint.host.run(start, doing="open a packet socket")
