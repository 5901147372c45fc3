"""The shell that leads one server's traffic, on a client, through the relay's two devices."""

import secrets
from dataclasses import dataclass, field

from rpslab.measure.hosts.host import quote
from rpslab.measure.targets.base import Endpoint

# For a burst of connections, while the relay gets to it. New kernels allow no more.
WAITING_PACKETS = 32767
# Paths on one interface share its clsact qdisc, so they come and go one at a time.
_ONE_AT_A_TIME = "exec 8</proc/self/ns/net; flock 8"
_FILTERS = '{ tc filter show dev "$IF" ingress; tc filter show dev "$IF" egress; }'
_HAS_HOOK = "tc qdisc show dev \"$IF\" | grep -qE 'ingress|clsact'"

# It succeeds if something other than the lab filters $IF's traffic.
FILTERED_BY_OTHERS = f"{{ {_HAS_HOOK} && ! {_FILTERS} | grep -q rpslab-; }}"
# Every kernel feature that a path needs, tried in a namespace that ends with the command.
REHEARSAL = "unshare --net sh -ec " + quote(
    "ip tuntap add trial mode tap; tc qdisc add dev trial clsact; tc filter add dev trial egress "
    "protocol ip u32 indev lo match u32 0 0 action mirred egress redirect dev lo"
)


@dataclass(frozen=True)
class Wiring:
    client: Endpoint
    address: str
    port: int
    # It names the devices, and is the priority by which the filters are removed.
    number: int = field(default_factory=lambda: 1 + secrets.randbelow(0xFFFF))

    @property
    def up(self) -> str:
        return f"rpslab-u{self.number}"

    @property
    def down(self) -> str:
        return f"rpslab-d{self.number}"

    def connecting(self, journalling: str) -> str:
        """It prints the up device's mode, which must frame packets as the interface does."""
        up, down, owner = self.up, self.down, self.client.host.unprivileged.uid
        where = f"pref {self.number} protocol ip u32"
        tcp = "match ip protocol 6 0xff"
        to_server = f"{tcp} match ip dst {self.address}/32 match ip dport {self.port} 0xffff"
        from_server = f"{tcp} match ip src {self.address}/32 match ip sport {self.port} 0xffff"
        redirect = "action mirred egress redirect dev"
        return f"""IF={quote(self.client.nic)}; {_ONE_AT_A_TIME}
            if {FILTERED_BY_OTHERS} || [ -e /sys/class/net/{up} ]; then exit 1; fi
            {journalling}
            set -e
            if ip -o link show dev "$IF" | grep -q link/ether; then mode=tap; else mode=tun; fi
            ip -batch - <<END
                tuntap add {up} mode $mode user {owner}
                tuntap add {down} mode tun user {owner}
                link set {up} arp off txqueuelen {WAITING_PACKETS} up
                link set {down} txqueuelen {WAITING_PACKETS} up
                address add 127.0.0.2/32 dev {down}\nEND
            # Replies arrive by a new device. Loose checking allows that, if it has an address.
            echo 2 > /proc/sys/net/ipv4/conf/{down}/rp_filter
            {_HAS_HOOK} || tc qdisc add dev "$IF" clsact
            tc -batch - <<END
                qdisc replace dev {up} root noqueue
                qdisc replace dev {down} root noqueue
                qdisc add dev {up} clsact
                filter add dev {up} ingress {where} {to_server} {redirect} $IF
                filter add dev $IF egress {where} indev {up} {to_server} classid :1
                filter add dev $IF egress {where} {to_server} {redirect} {up}
                filter add dev $IF ingress {where} {from_server} {redirect} {down}\nEND
            echo $mode"""

    @property
    def undoing(self) -> str:
        return f"""IF={quote(self.client.nic)}; {_ONE_AT_A_TIME}
            for hook in ingress egress; do
                tc filter del dev "$IF" $hook pref {self.number} 2>/dev/null
            done
            {_FILTERS} 2>/dev/null | grep -q . || tc qdisc del dev "$IF" clsact 2>/dev/null
            for device in {self.up} {self.down}; do
                [ ! -e /sys/class/net/$device ] || ip link del $device || exit
            done"""

    @property
    def dropped_script(self) -> str:
        """It prints what each device has dropped because the relay did not read in time."""
        counters = (f"/sys/class/net/{each}/statistics/tx_dropped" for each in (self.up, self.down))
        return f"cat {' '.join(counters)}"
