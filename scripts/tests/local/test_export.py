"""Each exported format, given to the tool that reads it."""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from made_up_runs import MadeUpRun
from namespace_shell import in_namespace
from rpslab.analysis.advice import Advice, Item
from rpslab.errors import LabError
from rpslab.model.setting import Setting
from rpslab.tune.export.files import export_files, write_files

KEPT = [
    Setting(kind="sysctl", name="net.core.somaxconn", value="7777"),
    Setting(kind="sysctl", name="net.ipv4.tcp_rmem", value="4096 200000 900000"),
    Setting(kind="sysctl", name="net.ipv4.tcp_fin_timeout", value="17"),
    Setting(kind="congestion", value="reno"),
    Setting(kind="sysctl", name="net.ipv4.conf.{nic}.arp_ignore", value="2"),
    Setting(kind="sysfs", name="/sys/class/net/{nic}/gro_flush_timeout", value="2000"),
    Setting(kind="server-flag", name="busy-poll", value="1"),
]
QDISC = Setting(kind="qdisc", value="pfifo_fast")
RISKY = Setting(kind="sysctl", name="net.ipv4.tcp_sack", value="0")
LOOK = """echo $(cd /proc/sys/net; cat core/somaxconn ipv4/tcp_rmem ipv4/tcp_fin_timeout \
ipv4/tcp_congestion_control ipv4/tcp_sack ipv4/conf/nic0/arp_ignore \
/sys/class/net/nic0/gro_flush_timeout; tc qdisc show dev nic0 | cut -d" " -f2)"""
SYSCTLS = "7777 4096 200000 900000 17 reno 1"
TUNED = f"{SYSCTLS} 2 2000 pfifo_fast"
IN_PLACE = "All of it is in place."


def files_for(data, kept):
    items = [Item([knob], f"{knob.key}: +20.0%", "") for knob in kept]
    items.append(Item([RISKY], "+5.0%", "Risk: Drops.\nreboot"))
    return export_files(Advice(MadeUpRun(data).run, "It is faster.", items))


@pytest.fixture
def exported(tmp_path):
    write_files(tmp_path / "out", files_for(tmp_path, [*KEPT, QDISC]), force=False)
    return tmp_path / "out"


@pytest.mark.parametrize("reader", ["sysctl -qp", "/lib/systemd/systemd-sysctl"])
@pytest.mark.quick
def test_the_sysctl_file_sets_what_is_kept_and_nothing_risky(tmp_path, reader):
    text = files_for(tmp_path, KEPT)["90-rpslab.conf"]  # a namespace has no default_qdisc
    (tmp_path / "90.conf").write_text(text)
    (after,) = in_namespace(f'{reader} "$PWD/90.conf"; {LOOK}', tmp_path)
    assert after.startswith(f"{SYSCTLS} ")
    assert "# sysctl net.core.somaxconn: +20.0%\nnet.core.somaxconn = 7777\n" in text
    assert "# Risk: Drops. reboot\n# net.ipv4.tcp_sack = 0\n" in text


def with_tuned(exported, meanwhile, before=":"):
    """Activates it as its header says, on a host whose active profile is `host`."""
    (exported / "host").mkdir()
    (exported / "host/tuned.conf").write_text(
        "[sysctl]\nnet.ipv4.tcp_retries2 = 9\nnet.core.somaxconn = 4000\n"
    )
    profile = exported / "rpslab/tuned.conf"
    # A namespace has no default_qdisc. The device's own qdisc must change all the same.
    profile.write_text(profile.read_text().replace("\nnet.core.default_qdisc", "\n#"))
    command = re.search(r"tuned-adm profile ([^`\n]*)", profile.read_text())
    names = command[1].replace("/etc/tuned/", "/run/")
    driver = Path(__file__).with_name("drive_tuned.py")
    run = f"/usr/bin/python3 -IB {driver} \"$PWD\" '{meanwhile}' {names}"
    return in_namespace(f"echo host >/run/active_profile\n{before}\n{run}\n{LOOK}", exported)


def test_tuned_applies_the_profile_on_top_of_the_hosts_and_rolls_it_back(exported):
    look = f"{LOOK}; sysctl -n net.ipv4.tcp_retries2"
    before, *during, after = with_tuned(exported, look, before=LOOK)
    assert during == [TUNED, "9", "verified: True"]
    assert after == before


def test_tuned_waits_for_the_route_that_names_the_device(exported):
    late = "ip route del default; (sleep 3; ip route add default dev nic0) &"
    assert with_tuned(exported, LOOK, before=late)[0] == TUNED


def test_tuned_tunes_the_device_that_the_profile_names(exported):
    profile = exported / "rpslab/tuned.conf"
    profile.write_text(profile.read_text().replace("# nic = eth0", "nic = peer0"))
    look = "cd /sys/class/net; cat nic0/gro_flush_timeout peer0/gro_flush_timeout"
    assert with_tuned(exported, look)[:3] == ["0", "2000", "verified: True"]


@pytest.mark.parametrize(
    ("before", "meanwhile"),
    [(":", "echo 0 >/sys/class/net/nic0/gro_flush_timeout"), ("listen 80", ":")],
)
def test_tuned_does_not_verify_what_is_not_in_force(exported, before, meanwhile):
    assert "verified: False" in with_tuned(exported, meanwhile, before)


@pytest.mark.quick
def test_the_script_applies_and_undoes(exported):
    assert "--busy-poll 1" in (exported / "rpslab-tune.sh").read_text()
    tune = "./rpslab-tune.sh"
    before, *differs, checked, applied, undone = in_namespace(
        f"""{LOOK}; if {tune} check; then exit 1; fi
        {tune} apply; {tune} apply; {tune} check; {LOOK}
        ip route del default; {tune} undo; {tune} undo; {LOOK}""",
        exported,
    )
    assert "sysctl net.core.somaxconn is 4096, not 7777" in differs
    assert (checked, applied, undone) == (IN_PLACE, TUNED, before)


@pytest.mark.quick
def test_with_no_device_to_tune_the_script_changes_nothing(exported):
    script = f"ip route del default; {LOOK}; ./rpslab-tune.sh apply || {LOOK}"
    before, said, after = in_namespace(script, exported)
    assert "IF=eth0" in said
    assert after == before


@pytest.mark.parametrize(
    ("steps", "complaint"),
    [
        ("listen 80; apply", "somaxconn has not reached the listener on 127.0.0.1:80 (queue 4096"),
        ("listen 80; apply", "tcp_rmem has not reached the listener on 127.0.0.1:80"),
        ("listen 80; apply; rm -r /run/rpslab-tune", "somaxconn has not reached"),
        ("sysctl -qw net.core.somaxconn=5000; listen 80; apply", "(queue 5000"),
        ("sysctl -qw net.core.somaxconn=9000; listen 80; apply", "(queue 9000"),
        ("apply; listen 80 511", "(queue 511"),
        ("apply; export PORT=80", "Nothing listens on port 80"),
        ("listen 22 128; apply; listen 80", ""),
        ("apply; listen 80 6000", ""),
        ("listen 25; apply; listen 80; export PORT=80", ""),
    ],
)
def test_check_looks_at_the_listeners(exported, steps, complaint):
    script = (
        f"{steps.replace('apply', './rpslab-tune.sh apply')}; ./rpslab-tune.sh check || echo $?"
    )
    *said, last = in_namespace(script, exported)
    assert last == ("1" if complaint else IN_PLACE)
    assert complaint in "\n".join(said)


SERVER_UNITS = {
    "web.service": "[Service]\nExecStart=/bin/true\n",
    "web.socket": "[Socket]\nListenStream=80\n",
    "boot.target": "[Unit]\nWants=basic.target web.socket web.service rpslab-tune.service\n",
}
INSTALL = """mount -t tmpfs none /usr/local/sbin; cp rpslab-tune.sh /usr/local/sbin
mkdir /run/units; cp *.service *.socket *.target /run/units; chmod -R a+rX /run/units
export SYSTEMD_UNIT_PATH=/run/units:/lib/systemd/system
"""


def test_at_boot_the_sysctls_are_set_before_any_server_listens(exported):
    for name, text in SERVER_UNITS.items():
        (exported / name).write_text(text)
    verify = "systemd-analyze verify --man=no /run/units/rpslab-*"
    assert not in_namespace(INSTALL + verify, exported)
    nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups"  # --test refuses root
    # It also looks for the cgroups, which the namespace's own /sys covers.
    plan = f"cd /; umount /sys; {nobody} /lib/systemd/systemd --test --system --unit=boot.target"
    dump = "\n".join(in_namespace(INSTALL + plan, exported))
    assert "ordering cycle" not in dump
    started = set(re.findall(r"Action: (\S+) -> start", dump))
    after = defaultdict(set)
    for section in dump.split("-> Unit ")[1:]:
        after[section.partition(":")[0]] = set(re.findall(r"\tAfter: (\S+)", section)) & started

    def waits_for(unit):
        found, fresh = set(), after[unit]
        while fresh:
            found |= fresh
            fresh = set().union(*(after[each] for each in fresh)) - found
        return found

    def commands(units, key="ExecStart"):
        texts = [(exported / unit).read_text() for unit in units if unit.startswith("rpslab")]
        return "\n".join(re.search(f"{key}=-?(.*)", text)[1] for text in texts)

    first = waits_for("web.service") & waits_for("web.socket")
    assert "network-online.target" in waits_for("rpslab-tune.service")
    # The worst order that systemd allows: the server listens as soon as it may.
    before, *booted, stopped = in_namespace(
        f"""{INSTALL}{LOOK}
        ip route del default; {commands(first)}
        listen 80
        ip route add default dev nic0; {commands(started - first)}
        ss -ltnH | awk '{{ print $3 }}'; ./rpslab-tune.sh check; {LOOK}
        {commands(["rpslab-tune.service"], "ExecStopPost")}; {LOOK}""",
        exported,
    )
    assert booted == ["7777", IN_PLACE, TUNED]
    assert stopped == before


def test_the_scripts_have_no_shell_errors(exported):
    subprocess.run(["shellcheck", "-S", "error", *exported.rglob("*.sh")], check=True)


@pytest.mark.quick
def test_an_edited_export_is_not_overwritten(exported):
    (exported / "90-rpslab.conf").write_text("# mine\n")
    with pytest.raises(LabError, match="--force"):
        write_files(exported, {"90-rpslab.conf": "# new\n"}, force=False)
    assert (exported / "90-rpslab.conf").read_text() == "# mine\n"
