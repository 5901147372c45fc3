"""The catalogue's facts, against this kernel."""

import re
import subprocess

import pytest

from rpslab.measure.hosts.local import Machine
from rpslab.measure.hosts.privilege import Privilege
from rpslab.model.catalogue import catalogue, is_policy, known, protection_lost

ENTRIES = list(catalogue().values())
TRAFFIC = {"full-load", "light-load", "steady", "churn", "burst"}
TRAFFIC |= {"internet", "lossy", "far", "upload", "black-hole"}
INHERITED = r"\.conf\.|ip_forward"  # a new namespace copies these from the machine


@pytest.fixture
def machine():
    return Machine(Privilege("root"))


@pytest.fixture
def namespaced():
    writable = in_a_new_namespace("cd /proc/sys; find net -type f -perm -u+w | tr / .").split()
    return [each for each in ENTRIES if each.key in writable]


def in_a_new_namespace(script):
    done = subprocess.run(["unshare", "--net", "sh", "-ec", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), script
    return done.stdout


def test_defaults_are_those_of_a_new_namespace(namespaced):
    fixed = {e.key: e.default for e in namespaced if e.default and not e.default_varies}
    fixed = {key: default for key, default in fixed.items() if not re.search(INHERITED, key)}
    lines = in_a_new_namespace(f"sysctl -n {' '.join(fixed)}").splitlines()
    assert dict(zip(fixed, (" ".join(line.split()) for line in lines), strict=True)) == fixed


def test_the_kernel_takes_each_usual_value(namespaced):
    # Which congestion controls a namespace may choose is up to the machine.
    tried = [e for e in namespaced if e.usual and e.key != "net.ipv4.tcp_congestion_control"]
    said = in_a_new_namespace("\n".join(f"sysctl '{e.key}={e.usual}'" for e in tried))
    assert said.splitlines() == [f"{each.key} = {each.usual}" for each in tried]
    assert len([each for each in tried if each.traffic and each.usual != each.default]) >= 24


def test_every_command_runs_and_names_real_counters(machine):
    commands = sorted({each.command for each in ENTRIES if each.command})
    outcome = machine.execute("set -e\n" + "\n".join(commands))
    assert (outcome.status, outcome.errors) == (0, "")
    counters = set(re.findall(r"\b(?:Tcp|Ip)[A-Z]\w+", " ".join(commands)))
    assert counters <= set(outcome.output.split())


def test_each_entry_is_whole():
    for each in ENTRIES:
        assert set(each.traffic) <= TRAFFIC, each.key
        assert bool(each.protects) == bool(each.off), each.key
        assert not each.pair or catalogue()[each.pair].pair == each.key
        assert not each.only_if or (each.depends_on and each.only_if.key in catalogue())
        if each.policy or each.inert or each.removed:
            assert not each.traffic and not each.usual, each.key
        else:
            assert each.traffic or each.beyond_the_lab, each.key
            assert each.default or each.default_varies, each.key
            assert each.command and each.reading and each.risk, each.key


def test_an_interface_has_the_entry_of_all():
    assert known("net.ipv4.conf.eth0.rp_filter").key == "net.ipv4.conf.all.rp_filter"
    assert known("net.ipv4.neigh.eth0.gc_stale_time").key == "net.ipv4.neigh.default.gc_stale_time"
    assert known("net.ipv4.conf.eth0.nothing") is None


def test_policy_and_lost_protections():
    assert is_policy("net.ipv4.tcp_syncookies") and is_policy("kernel.sysrq")
    assert not is_policy("net.core.somaxconn") and not is_policy("net.ipv4.tcp_app_win")
    assert "SYN cookies" in protection_lost("net.ipv4.tcp_syncookies", "0x0")
    assert "forged source" in protection_lost("net.ipv4.conf.default.rp_filter", "00")
    assert protection_lost("net.ipv4.tcp_syncookies", "1") == ""
