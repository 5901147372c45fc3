"""The limits of a whole machine, which no test may plant here: the kernel's text, with figures
changed."""

import tomllib
from collections import defaultdict
from dataclasses import replace

import pytest

from rpslab.model.catalogue import known
from rpslab.tune.diagnose.diagnosing import diagnosis_of
from rpslab.tune.diagnose.sockets import parse_sockets, port_stripes
from rpslab.tune.diagnose.watching import Look, Watch
from rpslab.tune.diagnose.writing import suggested_file, traffic_file

CONNECTION = (
    "ESTAB 0 68056   timer:(on,072ms,0) uid:65534 ino:1587622 sk:12da <-> \t "
    "skmem:(r0,rb131072,t0,tb65536,f2088,w88024,o0,bl0,d0) ts sack bbr rto:244 rtt:42.144/1.147 "
    "ato:40 bytes_retrans:9999 bytes_acked:2985268 data_segs_out:2110 data_segs_in:3 "
    "bbr:(bw:12224592bps,mrtt:40.072) delivery_rate 12225168bps busy:2256ms "
    "sndbuf_limited:1348ms(59.8%) retrans:1/25 rcv_rtt:7 minrtt:40.072 "
)
CONNTRACK = (
    "entries  clashres found new invalid ignore delete chainlength insert insert_failed drop "
    "early_drop icmp_error  expect_new expect_create expect_delete search_restart"
)
SETTINGS = {
    "net.core.somaxconn": "4096",
    "net.core.netdev_max_backlog": "1000",
    "net.core.netdev_budget": "300",
    "net.netfilter.nf_conntrack_max": "65536",
}


def look(clock, packets=0, dropped=0, squeezed=0, softirq=(0, 0), steal=0, **more):
    more = defaultdict(int, more)
    idle = [100 * clock - each - steal for each in softirq]
    texts = {
        "/proc/uptime": f"{clock} 1.00",
        "/proc/stat": "cpu  0 0 0 0 0 0 0 0 0 0\n"
        + "".join(f"cpu{n} 0 0 0 {idle[n]} 0 0 {softirq[n]} {steal} 0 0\n" for n in (0, 1)),
        "/proc/net/softnet_stat": f"{packets:08x} {dropped:08x} {squeezed:08x} 00000000",
        "/proc/net/netstat": "TcpExt: ListenOverflows TCPReqQFullDoCookies\n"
        f"TcpExt: 0 {more['cookies']}",
        "/proc/net/dev": "Inter-|\n face |\n"
        f"  eth0: 0 {packets} 0 {more['nic']} 0 0 0 0 0 0 0 0 0 0 0 0",
        "/proc/net/stat/nf_conntrack": f"{CONNTRACK}\n{'0 ' * 10}{more['refused']:08x}{' 0' * 6}",
        "/proc/sys/net/netfilter/nf_conntrack_count": str(more["tracked"]),
        "/proc/sys/fs/file-nr": f"{more['files']}\t0\t100000",
    }
    return Look(defaultdict(list, {k: v.splitlines() for k, v in texts.items()}), {}, {}, 1)


def after_a_minute(**figures):
    return diagnosis_of(Watch(443, SETTINGS, [], {}, [], [look(0), look(60, **figures)]))


@pytest.mark.parametrize(
    ("name", "hit", "harmless"),
    [
        ("conntrack-table", {"tracked": 65000, "refused": 90}, {"tracked": 900, "refused": 90}),
        ("dropped-packets", {"dropped": 500}, {"dropped": 1}),
        ("squeezed-packets", {"squeezed": 2000}, {"squeezed": 100}),
        ("interface-drops", {"nic": 5000}, {"nic": 30}),
        ("one-cpu-interrupts", {"softirq": (5400, 60)}, {"softirq": (4000, 3500)}),
        ("stolen-time", {"steal": 1200}, {"steal": 30}),
        ("file-table", {"files": 99990}, {"files": 50000}),
        ("handshake-queue", {"cookies": 700}, {}),
    ],
)
def test_a_wide_limit_is_named_as_wide_and_only_when_it_matters(name, hit, harmless):
    found = after_a_minute(packets=1_000_000, **hit)
    (limit,) = found.limits
    assert limit.name == name
    assert "may not concern this port" in limit.evidence
    assert all(known(key) for key in limit.settings)
    assert all(f"\n{k} = {v}\n" in suggested_file(found) for k, v in limit.suggested.items())
    assert after_a_minute(packets=1_000_000, **harmless).limits == []


def test_the_most_costly_comes_first():
    found = after_a_minute(packets=1_000_000, dropped=50, steal=1200, softirq=(1200, 1200))
    assert [limit.name for limit in found.limits] == ["stolen-time", "dropped-packets"]
    assert (found.cpu["stolen"], found.cpu["interrupts"], found.cpu["idle"]) == (0.4, 0.4, 1.2)


def test_a_host_that_shows_almost_nothing_gives_no_limit_and_no_traffic():
    looks = [Look(defaultdict(list, {"/proc/uptime": [f"{t} 0"]}), {}, {}, 1) for t in (0, 9)]
    found = diagnosis_of(Watch(443, {}, [], {}, [], looks))
    assert (found.limits, found.traffic, found.cpu) == ([], {}, {})
    assert "/proc/stat could not be read." in [each.why for each in found.unseen]


def test_a_line_of_ss():
    state = parse_sockets([CONNECTION])["12da"]
    assert (state.send_buffer, state.receive_buffer) == (65536, 131072)
    wanted = {"rtt": 42.144, "minrtt": 40.072, "retrans": 25, "sndbuf_limited": 1348}
    assert wanted.items() <= state.figures.items()


def test_a_smaller_share_of_ports_lies_within_a_larger():
    few, many = ({p for r in port_stripes(0, 65535, share) for p in r} for share in (1 / 8, 1 / 4))
    assert few < many
    assert len(few) == 65536 / 8


def test_traffic_beyond_the_lab_is_cut_to_fit_and_says_so():
    text = traffic_file(replace(after_a_minute(), traffic={"delay_ms": 640.0, "keep_alive": True}))
    assert tomllib.loads(text) == {"delay_ms": 500, "keep_alive": True}
    assert "640.0 was seen" in text
