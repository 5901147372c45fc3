"""The firewall as one knob: no rules, an empty table, rules like Docker's, or this host's own."""

from rpslab.measure.knobs.base import Check, Knob, Scope, installed
from rpslab.measure.servers.base import Server
from rpslab.measure.targets.base import Testbed
from rpslab.measure.targets.host_rules import MARKER

# No container is published, so no rule matches. NAT still turns on connection tracking.
_RULES = {
    "none": "",
    "empty-table": "table inet rpslab_empty {}",
    "docker": """\
table ip rpslab_docker {
    chain containers { iifname "docker0" counter return; }
    chain prerouting {
        type nat hook prerouting priority -100
        ip daddr != 127.0.0.0/8 counter jump containers
    }
    chain input { type nat hook input priority 100; }
    chain output {
        type nat hook output priority -100
        ip daddr != 127.0.0.0/8 counter jump containers
    }
    chain postrouting {
        type nat hook postrouting priority 100
        ip saddr 172.17.0.0/16 oifname != "docker0" counter masquerade
    }
    chain filter_input { type filter hook input priority 0; }
    chain filter_output { type filter hook output priority 0; }
    chain filter_forward {
        type filter hook forward priority 0; policy drop
        oifname "docker0" ct state related,established counter accept
        iifname "docker0" counter accept
    }
}""",
}

# Prints a script that loads today's rules again. nft cannot read back all that it prints for a
# table of iptables's, so those go through iptables-save.
_SAVER = r"""tables=$(nft list tables)
echo 'nft flush ruleset'
echo "$tables" | while read -r _ family table; do
    [ -n "$table" ] || continue
    rules=$(nft list table "$family" "$table" 2>/dev/null); load='nft -f -'
    if command -v "${family}tables-save" >/dev/null &&
        echo "$rules" | grep -qE 'chain (INPUT|OUTPUT|FORWARD|PREROUTING|POSTROUTING) '; then
        # iptables-save names every built-in chain, and loading one that was absent adds a hook.
        absent=
        for chain in INPUT OUTPUT FORWARD PREROUTING POSTROUTING; do
            echo "$rules" | grep -q "chain $chain " || absent="$absent/^:$chain /d;"
        done
        rules=$("${family}tables-save" -t "$table") || exit
        rules=$(printf '%s\n' "$rules" | sed "$absent"); load=${family}tables-restore
    fi
    printf "%s <<'END_OF_RULES'\n%s\nEND_OF_RULES\n" "$load" "$rules"
done"""


class Netfilter(Knob):
    risky = True
    values = (*_RULES, "host")
    stock_only = "docker"

    @property
    def scope(self) -> Scope:
        return "namespace"

    def checks(self) -> list[Check]:
        return [
            installed("nft"),
            (f"unshare --net {self.writer()}", "this kernel lacks nftables or its NAT"),
            (
                "! grep -qs . /proc/net/ip_tables_names /proc/net/ip6_tables_names",
                "the host uses legacy iptables, whose hooks stay until their modules are unloaded",
            ),
        ]

    def probe(self, bed: Testbed, server: Server) -> str:
        if self.value == "host" and not bed.host_rules:
            return "it is only for a local run that has copied this host's rules"
        return super().probe(bed, server)

    def pointless(self, bed: Testbed) -> str:
        return "this host's own rules could not be copied" if bed.host_rules is None else ""

    def apply(self, bed: Testbed) -> None:
        if self.value != "host":
            super().apply(bed)
            return
        # They go with the namespace. An error would quote them, so it is not shown.
        rules = (bed.host_rules or "").encode()
        bed.server.host.run("sh -e >/dev/null 2>&1", rules, doing="copy this host's firewall")

    def reader(self) -> str:
        return (
            'case "$(nft list tables)" in\n'
            "'') echo none ;;\n"
            "'table inet rpslab_empty') echo empty-table ;;\n"
            "'table ip rpslab_docker') echo docker ;;\n"
            f"*'table inet {MARKER}'*) echo host ;;\n"
            "*) echo rules ;;\n"
            "esac"
        )

    def writer(self) -> str:
        rules = _RULES.get(self.value)
        return f"nft -f - <<'END'\nflush ruleset\n{rules}\nEND" if rules else "nft flush ruleset"

    def saver(self) -> str:
        return _SAVER

    def restorer(self) -> str:
        return 'eval "$value"'
