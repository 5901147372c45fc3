"""Knobs of the send path: the queueing discipline and congestion control."""

from rpslab.measure.knobs.base import Check, Knob, Scope, installed

_DEFAULT_QDISC = "/proc/sys/net/core/default_qdisc"
_LEAF_QDISC = "tc qdisc show dev \"$IF\" | awk '$2 !~ /^(mq|ingress|clsact)$/ { print $2; exit }'"
_TCP = "/proc/sys/net/ipv4/tcp_"
_ROUTE = 'ip route show dev "$IF" | sed -n "/scope link/{s/ congctl .*//;p;q}"'
_ROUTE_CONGCTL = "ip route show dev \"$IF\" | sed -n 's/.*congctl \\([a-z0-9_]*\\).*/\\1/p;T;q'"


class Qdisc(Knob):
    @property
    def scope(self) -> Scope:
        return "namespace"

    def checks(self) -> list[Check]:
        trial = 'unshare --net tc qdisc replace dev lo root "$value"'
        return [
            installed("tc"),
            (trial, "this kernel has no such queueing discipline"),
            (
                "tc qdisc show dev \"$IF\" root | grep -q '^qdisc [a-z_]* 0: root'",
                "the NIC has a queueing set-up of its own, which the lab could not put back",
            ),
        ]

    def reader(self) -> str:
        return _LEAF_QDISC

    def writer(self) -> str:
        return (
            'if tc qdisc show dev "$IF" | grep -q "^qdisc mq"; then\n'
            "    # mq gives each of its queues the default discipline\n"
            f'    echo "$value" > {_DEFAULT_QDISC}\n'
            '    tc qdisc replace dev "$IF" root mq\n'
            'elif [ -e "/sys/class/net/$IF/queues/tx-1" ] && [ "$value" != noqueue ]; then\n'
            "    # a virtual device has no mq, without which its queues would share one lock\n"
            '    tc qdisc replace dev "$IF" root handle 1: mq\n'
            '    for n in $(seq "$(ls "/sys/class/net/$IF/queues" | grep -c tx-)"); do\n'
            '        tc qdisc replace dev "$IF" parent "1:$(printf %x "$n")" "$value"\n'
            "    done\n"
            "else\n"
            '    tc qdisc replace dev "$IF" root "$value"\n'
            "fi"
        )

    def saver(self) -> str:
        return f"leaf=$({_LEAF_QDISC} | grep .)\necho $leaf $(cat {_DEFAULT_QDISC} 2>/dev/null)"

    def restorer(self) -> str:
        # Deleting the root brings back the kernel's own, made from the default of that moment.
        return (
            "set -- $value\n"
            f'[ -z "$2" ] || [ "$1" = noqueue ] || echo "$1" > {_DEFAULT_QDISC}\n'
            'tc qdisc del dev "$IF" root 2>/dev/null || :\n'
            f'[ -z "$2" ] || echo "$2" > {_DEFAULT_QDISC}\n'
            f'[ "$({_LEAF_QDISC})" = "$1" ]'
        )


class Congestion(Knob):
    @property
    def scope(self) -> Scope:
        return "namespace"

    def checks(self) -> list[Check]:
        known = f'grep -qw "$value" {_TCP}available_congestion_control || modprobe -n "tcp_$value"'
        return [(known, "this kernel has no such congestion control")]

    def reader(self) -> str:
        return f"{_ROUTE_CONGCTL} | grep . || cat {_TCP}congestion_control"

    def writer(self) -> str:
        return (
            "# A route's algorithm overrides the sysctl, and a namespace may allow no other.\n"
            f'{{ echo "$value" > {_TCP}congestion_control; }} 2>/dev/null &&\n'
            f'    [ -z "$({_ROUTE_CONGCTL})" ] ||\n'
            f'    ip route change $({_ROUTE}) dev "$IF" congctl "$value"'
        )

    def masks(self) -> list[Check]:
        listening = "ss -ltniH sport = :$PORT"
        other = f'[ -z "$({_ROUTE_CONGCTL})" ] && {listening} | grep cwnd: | grep -qvw "$value"'
        return [(other, "the server chooses another algorithm for its socket")]

    def by_hand(self) -> str:
        return f"sysctl -w net.ipv4.tcp_congestion_control={self.value}"

    def saver(self) -> str:
        # Becoming the default also puts an algorithm on the list that users may choose from.
        return (
            f'echo "$(cat {_TCP}congestion_control):$({_ROUTE_CONGCTL}):'
            f'$(cat {_TCP}allowed_congestion_control 2>/dev/null)"'
        )

    def restorer(self) -> str:
        return (
            "IFS=: read -r default on_route allowed <<END\n$value\nEND\n"
            f'echo "$default" > {_TCP}congestion_control\n'
            f"[ ! -w {_TCP}allowed_congestion_control ] ||\n"
            f'    echo "$allowed" > {_TCP}allowed_congestion_control\n'
            f'[ "$({_ROUTE_CONGCTL})" = "$on_route" ] ||\n'
            f'    ip route change $({_ROUTE}) dev "$IF" ${{on_route:+congctl $on_route}}'
        )
