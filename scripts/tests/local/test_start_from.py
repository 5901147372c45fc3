"""The lab runs inside a namespace that is dressed as the user's host."""

import json
import subprocess
import sys

import pytest

from rpslab.errors import LabError
from rpslab.measure.provenance import resumed_parameters
from rpslab.model.options import parse_options
from rpslab.store.records import Manifest

DEVICES = """
ip link set lo up
ip link add eth7 type veth peer name eth8; ip link set eth7 up; ip link set eth8 up
ip addr add 192.0.2.1/24 dev eth7; ip route add default dev eth7
"""
TUNED = """
cd /proc/sys/net; echo 777 > core/somaxconn; echo 4096 9999 88888 > ipv4/tcp_wmem
echo 2 > ipv4/conf/eth7/rp_filter; echo 1 > ipv4/conf/eth8/log_martians
echo 8 > ipv4/conf/all/arp_ignore; echo 11111111-22222222-33333333-44444444 > ipv4/tcp_fastopen_key
echo reno > ipv4/tcp_congestion_control
tc qdisc replace dev eth7 root pfifo; ethtool -K eth7 gro on
"""
NFT = """nft -f - <<'END'
table inet wall {
    set banned { type ipv4_addr; flags interval; elements = { 203.0.113.77, 198.18.0.0/15 }; }
    chain web { limit rate over 1/minute drop; log prefix "x"; reject with tcp reset; }
    chain raw { type filter hook prerouting priority -300; tcp dport 8080 tcp dport set 9; }
    chain input {
        type filter hook input priority 0; policy drop
        iif "eth8" accept; iif "lo" accept
        ct state vmap { invalid : drop, established : accept, new : jump web }
        iif "eth7" ip saddr @banned counter drop
    }
    chain output { type filter hook output priority 0; policy drop; oif "lo" accept; }
    chain nat { type nat hook prerouting priority -100; tcp dport 8080 redirect to 9; }
}
table netdev edge {
    chain early { type filter hook ingress device "eth7" priority 0; policy drop; }
}
END
"""
IPTABLES = """
iptables-nft -P INPUT DROP; iptables-nft -N wall; iptables-nft -A INPUT -i eth7 -j wall
iptables-nft -A wall -s 203.0.113.77 -m comment --comment 'not -j "this"' -j DROP
iptables-nft -A wall -p tcp -m multiport --dports 80,8080 -j REJECT --reject-with tcp-reset
iptables-nft -t nat -A PREROUTING -p tcp -j DNAT --to-destination 203.0.113.77
"""
LISTENER = "import socket; tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))"
SERVER = f"{sys.executable} -m http.server --bind {{host}} {{port}}"
LOOK = """
import json, sys
from rpslab.measure.planning import Planner
from rpslab.measure.servers.custom import choose_server
from rpslab.measure.targets.choose import open_target
from rpslab.measure.trials.arms import live_arm
from rpslab.model.arm import Arm
from rpslab.model.options import parse_options
from rpslab.model.setting import Setting

options = parse_options({"server_cmd": sys.argv[1]})
target, server = open_target(options), choose_server(options)
with target.session():
    with target.testbed() as bed:
        planner = Planner(options, server, target, bed)
        stock = planner.stock(server)
        no_rules = planner.in_stock(Setting(kind="netfilter", value="none"))
    with live_arm(target, Arm("a", server, stock, options.load), 8080) as live:
        ask = "c = h.HTTPConnection('198.18.0.1', 8080, 5); c.request('GET', '/')"
        get = f"import http.client as h; {ask}; print(c.getresponse().status)"
        asked = f'{sys.executable} -IS -c "{get}"'
        replies = live.bed.clients[0].host.run("; ".join([asked] * 8))
        inside = live.bed.server.host.run(sys.argv[2])
stock = sorted(map(str, stock))
print(json.dumps([stock, no_rules, replies, inside, " ".join(target.notes)]))
"""


def on_host(dress, *command):
    script = f'set -e; ({DEVICES}{dress}) >/dev/null; exec "$@"'
    words = ["unshare", "--net", "sh", "-c", script, "sh", *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def look(dress, inside, first=""):
    said = on_host(dress, sys.executable, "-c", first + LOOK, SERVER, inside)
    stock, no_rules, replies, seen, notes = json.loads(said)
    assert replies.split() == ["200"] * 8
    return stock, no_rules, seen, notes


@pytest.mark.quick
def test_a_plain_host_gets_nothing_added():
    assert look("", "nft list ruleset") == ([], True, "", "")


@pytest.mark.quick
def test_the_hosts_settings_are_copied_but_no_secret_and_nothing_that_cuts_the_link():
    files = "core/somaxconn ipv4/tcp_wmem ipv4/conf/veth0/rp_filter ipv4/conf/veth0/log_martians"
    stock, _, seen, notes = look(TUNED, f"cd /proc/sys/net; cat {files}", LISTENER)
    assert seen.split() == ["777", "4096", "9999", "88888", "2", "0"]
    gro = "offload generic-receive-offload=on"
    assert stock == ["congestion=reno", gro, "packet-socket=open", "qdisc=pfifo"]
    assert "net.core.somaxconn=777" in notes
    assert "1111" not in notes and "eth7" not in notes


@pytest.mark.quick
@pytest.mark.parametrize("rules", [NFT, IPTABLES], ids=["nft", "iptables"])
def test_a_firewall_that_drops_everything_is_walked_and_drops_nothing(rules):
    stock, no_rules, seen, notes = look(rules, "nft list ruleset; cat /proc/net/nf_conntrack")
    assert (stock, no_rules, notes) == (["netfilter=host"], False, "")
    hooks = on_host(rules, "nft", "list", "ruleset").count(" hook ")
    assert seen.count(" hook ") == hooks
    assert "203.0.113.77" in seen and 'iifname "veth0"' in seen
    assert "dport=8080" in seen  # tracked


def test_a_run_measures_only_what_the_host_has_and_stores_no_rule(tmp_path):
    lab = [sys.executable, "-P", "-m", "rpslab"]
    run = ["run", "netfilter", "packet-socket", "--server-cmd", SERVER, "--profile", "smoke"]
    run += ["-p", "path", "/", "-p", "connections", "2"]
    on_host(NFT, *lab, *run, "-p", "variants", "false", "--data", tmp_path, "--no-site")
    rows = json.loads(on_host("", *lab, "results", "--json", "--data", tmp_path))
    verdicts = {row["comparison"]: row["verdict"] for row in rows}
    assert verdicts["packet-socket"] == "already-set"
    assert verdicts["netfilter"] not in ("already-set", "skipped", "invalid")
    stored = b"".join(each.read_bytes() for each in tmp_path.rglob("*") if each.is_file())
    assert b'"start_from": "host"' in stored
    assert b"203.0.113.77" not in stored and b"banned" not in stored


@pytest.mark.quick
def test_it_is_refused_on_real_hosts():
    with pytest.raises(LabError, match="start_from would have no effect"):
        parse_options({"target": "aws", "start_from": "host"})


@pytest.mark.quick
def test_a_run_that_does_not_say_resumes_from_the_articles_host():
    facts = {"id": "run-old", "created": "", "commit": "", "profile": "quick", "server": "own"}
    assert resumed_parameters(Manifest(target="local", **facts), {}) == {"start_from": "articles"}
    assert resumed_parameters(Manifest(target="ssh", **facts), {}) == {}
