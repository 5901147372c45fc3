import pytest

from rpslab.errors import LabError
from rpslab.tune.files import read_tuning_files, sysctl_path

SYSCTL = """\
# Größe der Warteschlange
 ; another comment
net.core.netdev_max_backlog=2000
net/ipv4/tcp_wmem =\t4096   65536\t1048576
-net.ipv4.tcp_low_latency = 1
net.core.netdev_max_backlog = 5000
"""
TUNED = """\
[main]
summary=Edge proxy,
  for the second site
include=no-such-profile

[variables]
base = 4096
buffers = ${base} 65536 ${base}000
cores = ${f:exec:nproc}

[cpu]
governor=performance

[sysctl]
net.ipv4.tcp_wmem="${buffers}"
net.core.netdev_max_backlog=>5000  # never lower it
net.ipv4.tcp_retries2 = <8
net.core.rps_sock_flow_entries=${cores}
net.ipv4.tcp_mem=100
   200 300

[queues]
type=sysfs
/sys/class/net/*/queues//rx-0/rps_cpus=f
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        file = tmp_path / "web.conf"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_tuning_files([file])[0]

    return read


def test_a_sysctl_file(read):
    file = read(SYSCTL)
    assert (file.name, file.format, file.lines) == ("web.conf", "sysctl", SYSCTL.splitlines())
    assert [(e.line, e.key, e.value, e.may_fail) for e in file.entries] == [
        (3, "net.core.netdev_max_backlog", "2000", False),
        (4, "net.ipv4.tcp_wmem", "4096 65536 1048576", False),
        (5, "net.ipv4.tcp_low_latency", "1", True),
        (6, "net.core.netdev_max_backlog", "5000", False),
    ]


@pytest.mark.parametrize(
    "key", ["net.ipv4.conf.bond0/7.forwarding", "net/ipv4/conf/bond0.7/forwarding"]
)
def test_a_dot_in_an_interfaces_name(read, key):
    [entry] = read(f"{key}=1").entries
    assert entry.key == "net.ipv4.conf.bond0/7.forwarding"
    assert entry.path == sysctl_path(key) == "/proc/sys/net/ipv4/conf/bond0.7/forwarding"


def test_a_glob_skips_the_keys_that_other_lines_name(read):
    glob, named, stray = read(
        "-net.ipv6.conf.default.mtu\nnet.ipv6.conf.*.mtu=1400\nnet.ipv6.conf.wg0.mtu=1280\n"
        "-net.ipv4.conf.all.forwarding\n"
    ).entries
    assert glob.excluded == ("net.ipv6.conf.default.mtu", "net.ipv6.conf.wg0.mtu")
    assert (named.excluded, stray.kind) == ((), "unresolved")


@pytest.mark.parametrize(
    ("line", "value", "rejected", "remark"),
    [
        ("net.core.somaxconn = 512 # was 128", "512", False, "comment"),
        ("net.core.somaxconn = 512# was 128", "512# was 128", True, "comment"),
        ("net.core.default_qdisc = fq ; paced", "fq ; paced", True, "comment"),
        ("net.ipv4.tcp_wmem = '1 2 3'", "'1 2 3'", True, "quotes"),
        ("kernel.core_pattern = /tmp/core#%p", "/tmp/core#%p", False, ""),
        ("net.ipv4.ip_local_reserved_ports =", "", False, ""),
    ],
)
def test_what_the_kernel_makes_of_comments_and_quotes(read, line, value, rejected, remark):
    [entry] = read(line).entries
    assert (entry.value, entry.rejected, bool(entry.remark)) == (value, rejected, bool(remark))
    assert remark in entry.remark


@pytest.mark.parametrize(
    "line",
    ["net.core.somaxconn 512", "LIMIT=5", "net/../../x=1", "net/.*/x=1", "net.$(id)=1", "=1", "-"],
)
def test_a_line_that_is_no_setting_is_reported(read, line):
    entry = read(SYSCTL + line).entries[-1]
    assert (entry.line, entry.kind, entry.path, bool(entry.remark)) == (7, "unresolved", "", True)


def test_a_tuned_profile(read):
    file = read(TUNED)
    assert file.format == "tuned"
    assert [(e.line, e.last_line, e.kind, e.key, e.bound, e.value) for e in file.entries] == [
        (4, 4, "unresolved", "include", "", "no-such-profile"),
        (9, 9, "unresolved", "[variables] cores", "", "${f:exec:nproc}"),
        (12, 12, "unresolved", "[cpu] governor", "", "performance"),
        (15, 15, "sysctl", "net.ipv4.tcp_wmem", "", "4096 65536 4096000"),
        (16, 16, "sysctl", "net.core.netdev_max_backlog", ">", "5000"),
        (17, 17, "sysctl", "net.ipv4.tcp_retries2", "<", "8"),
        (18, 18, "unresolved", "net.core.rps_sock_flow_entries", "", "${cores}"),
        (19, 20, "sysctl", "net.ipv4.tcp_mem", "", "100 200 300"),
        (24, 24, "sysfs", "/sys/class/net/*/queues/rx-0/rps_cpus", "", "f"),
    ]
    assert "is a function" in file.entries[6].remark


@pytest.mark.parametrize(
    ("section", "remark"),
    [
        ("[sysctl]\nenabled=false\nvm.swappiness=1", "not enabled"),
        ("[sysctl]\nuname_regex=aarch64\nvm.swappiness=1", "uname_regex"),
        ("[sysctl]\nvm.swappiness=${low}", "is not set in [variables]"),
        ("[sysctl]\nvm/swappiness=1", "only a dotted key"),
        ("[sysctl]\nnet.ipv4.tcp_wmem=>1 2 3", "single whole number"),
        ("[sysctl]\nvm.swappiness=1\n  vm.dirty_ratio=5", "indented"),
        ("[sysctl]\nvm.swappiness", "refuses the profile"),
        ("[sysfs]\n/sys/../etc/hostname=x", "under /sys"),
    ],
)
def test_what_tuned_would_not_plainly_set(read, section, remark):
    entry = read(f"[main]\n[first]\ntype=sysctl\nvm.dirty_ratio=9\n{section}").entries[1]
    assert entry.rejected or entry.kind == "unresolved"
    assert remark in entry.remark


def test_variables_that_double_without_end_are_unresolved(read):
    doubling = "".join(f"v{n + 1}=${{v{n}}}${{v{n}}}\n" for n in range(60))
    entries = read(
        f"[variables]\nv0=1\n{doubling}[sysctl]\nfs.nr_open=9\nvm.swappiness=${{v60}}"
    ).entries
    assert entries[-1].kind == "unresolved"


@pytest.mark.parametrize("text", [SYSCTL, TUNED], ids=["sysctl", "tuned"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text, encoding):
    assert read(text.replace("\n", "\r\n").encode(encoding)) == read(text)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("#!/bin/sh\nvm.swappiness=1", "shell, with no sysctl"),
        ("#" * 1_000_001, "over 1 MB"),
        ("vm.swappiness=1\n" * 201, "over 200 settings"),
        ("[sysctl]\n" + "vm.swappiness=1\n" * 201, "over 200 settings"),
        ("# nothing yet\n", "no settings"),
        (b"\x7fELF\0\0", "not text"),
    ],
    ids=range(6),
)
def test_refusals_name_the_file_and_the_reason(read, content, reason):
    with pytest.raises(LabError, match=f"web.conf: .*{reason}"):
        read(content)


def test_two_hundred_settings_are_read(read):
    assert len(read("vm.swappiness=1\n" * 200).entries) == 200
