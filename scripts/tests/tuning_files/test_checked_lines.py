"""Lines against this kernel, in a namespace. No load is sent."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from rpslab.cli.plan import planner_for
from rpslab.measure.knobs.files import may_be_per_namespace
from rpslab.model.options import Options
from rpslab.store.records import Decision
from rpslab.tune.export import annotated
from rpslab.tune.files import read_tuning_files
from rpslab.tune.lines import line_candidates


@pytest.fixture(scope="module")
def planner():
    with planner_for(Options(), yes=True) as planner:
        yield planner


@pytest.fixture
def lines(planner, tmp_path):
    def lines(text, name="web.conf"):
        (tmp_path / name).write_text(text + "\n")
        return line_candidates(read_tuning_files([tmp_path / name]), planner)

    return lines


@pytest.mark.parametrize(
    "text",
    [
        "net.ipv4.conf.all.rp_filter = on",
        "net.ipv4.conf.*.rp_filter = 2",
        "net.ipv4.ip_local_reserved_ports = 81 82",
        "net.ipv4.ip_local_reserved_ports = 81,82",
        "net.ipv4.ipfrag_high_thresh = 90000",
        "net.ipv4.ipfrag_low_thresh = 80000\nnet.ipv4.ipfrag_high_thresh = 90000",
        "net.ipv4.ipfrag_high_thresh = 90000\nnet.ipv4.ipfrag_low_thresh = 80000",
        "net.core.somaxconn =\u00a0700",
        "net.core.somaxconn\u00a0= 700",
        "net.core.somaxconn = 700 # was\u00a0128",
        "net.core.somaxconn = 0x200",
    ],
)
def test_a_line_is_rejected_just_when_sysctl_fails_on_it(lines, tmp_path, text):
    rejected = [each.status for each in lines(text)].count("rejected")
    command = ["unshare", "-rn", "sysctl", "-qp", tmp_path / "web.conf"]
    assert rejected == len(subprocess.run(command, capture_output=True).stderr.splitlines())


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        ("net.core.rmem_max = 16M\nvm.swappiness = 08", "rejected rejected"),
        ("kernel.kptr_restrict = yes\nkernel.ostype = Plan9", "rejected rejected"),
        ("net.ipv4.tcp_mem = 1 2 3\nnet.core.rmem_max = 70000", "needs-host needs-host"),
        ("net.core.default_qdisc = nil\nnet.ipv4.tcp_congestion_control = nil", "absent absent"),
        ("net.netfilter.nf_conntrack_udp_timeout = 7\nnet.core.xfrm_acq_expires = 9", "try try"),
        ("sysctl -w net.core.somaxconn=700\nnet.ipv4.tcp_retries2 = 9", "rejected try"),
        ("net.core.somaxconn = 700\nnet.core.somaxconn = many", "try rejected"),
        ("[cpu]\ngovernor=performance\n[sysctl]\nnet.core.somaxconn=>9", "not-read already-set"),
        ("net.ipv4.tcp_congestion_control = cubic", "already-set"),
    ],
)
def test_statuses(lines, text, statuses):
    assert [each.status for each in lines(text)] == statuses.split()


def test_a_line_needs_the_one_that_makes_it_valid(lines):
    low, other, high = lines(
        "net.ipv4.ipfrag_low_thresh=80000\nnet.ipv4.tcp_retries2=9\n"
        "net.ipv4.ipfrag_high_thresh=90000"
    )
    assert (low.needs, other.needs, high.needs) == ([], [], [low])


def test_the_line_that_it_needs_is_not_guessed_from_its_name(lines):
    keys = ("ipv4.ipfrag_low", "ipv6.ip6frag_low", "ipv4.ipfrag_high", "ipv6.ip6frag_high")
    low, low6, high, high6 = lines("\n".join(f"net.{key}_thresh = 90000" for key in keys))
    assert (high.needs, high6.needs) == ([low], [low6])


def test_a_line_that_needs_a_policy_setting_is_not_tried(lines):
    _, _, ports = lines(
        "net.ipv4.tcp_retries2 = 9\nnet.ipv4.ip_unprivileged_port_start = 0\n"
        "net.ipv4.ip_local_port_range = 500 65535"
    )
    assert (ports.status, ports.settings) == ("not-read", [])


def test_an_untried_line_says_what_it_wants_and_the_machine_is_left_alone(lines):
    file = Path("/proc/sys/vm/swappiness")
    before = file.read_text().strip()
    wide, same = lines("vm.swappiness = 137 hazel\nnet.ipv4.tcp_sack = 1")
    assert ([each.value for each in wide.wanted], wide.now, wide.settings) == (["137"], before, [])
    assert (same.status, same.wanted[0].name, same.now) == ("already-set", same.key, "1")
    assert file.read_text().strip() == before


def test_a_key_that_leaks_out_of_a_namespace_is_never_written_in_one():
    assert not may_be_per_namespace("net.netfilter.nf_hooks_lwtunnel")
    assert not may_be_per_namespace("net.netfilter.nf_conntrack_max")
    assert not may_be_per_namespace("vm.swappiness")


def test_a_scripts_annotated_file_is_a_sysctl_file_of_its_settings(lines, tmp_path, monkeypatch):
    script = "login hazel\nsysctl -w net.core.somaxconn=700 net.ipv4.tcp_retries2=9 vm.x=$(hazel)"
    found = lines(script, "up.sh")
    found[0].kept = found[2].kept = True
    monkeypatch.setattr(annotated, "header", lambda _: [])
    [(name, text)] = annotated.annotated_files(
        read_tuning_files([tmp_path / "up.sh"]),
        SimpleNamespace(run=SimpleNamespace(folder=tmp_path, id="run")),
        Decision(candidates=[each.stored for each in found], load="", holds=True),
    ).items()
    assert (name, "hazel" in text) == ("annotated/up.sh.conf", False)
    assert [line for line in text.splitlines() if "=" in line] == [
        "net.core.somaxconn = 700",
        "# net.ipv4.tcp_retries2 = 9",
    ]
