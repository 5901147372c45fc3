"""Knobs that change a whole machine: each takes effect, reads back, and is undone."""

from dataclasses import replace

import pytest

from guest.emulator import STATE
from rpslab.chapters.by_hand import scripts
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.servers.custom import Command
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import SshTarget
from rpslab.measure.trials.arms import apply_settings
from rpslab.model.setting import Setting

pytestmark = pytest.mark.guest

NIC = "$(ls /sys/class/net | grep -v lo)"
QUEUE_CPUS = (
    "for n in $(awk '/virtio.*(in|out)put/ { print $1 + 0 }' /proc/interrupts); do "
    "cat /proc/irq/$n/smp_affinity_list; done | xargs"
)
THP = "/sys/kernel/mm/transparent_hugepage/enabled"
# The knob, another way to look at it, and what that must then show.
KNOBS = [
    (("sysctl", "vm.swappiness", "0"), "sysctl -n vm.swappiness", "0"),
    (("sysctl", "net.core.busy_poll", "1"), "sysctl -n net.core.busy_poll", "1"),
    (("sysfs", THP, "never"), f"cat {THP}", "always madvise [never]"),
    (("audit", "", "never-task"), "auditctl -l", "-a never,task"),
    (("service", "cron", "stopped"), "pgrep -c cron || true", "0"),
    (("irq-affinity", "", "per-queue"), QUEUE_CPUS, "0 0"),
    (("qdisc", "", "noqueue"), f"tc qdisc show dev {NIC} | cut -d' ' -f2", "noqueue"),
    (("congestion", "", "bbr"), "sysctl -n net.ipv4.tcp_congestion_control", "bbr"),
    (("netfilter", "", "none"), "nft list ruleset", ""),
]


def setting(kind, name, value):
    return Setting(kind=kind, name=name, value=value)


@pytest.fixture(scope="module")
def target(guest, hosts_file):
    guest.run("""
        systemctl stop irqbalance
        for n in $(awk '/virtio.*(in|out)put/ { print $1 + 0 }' /proc/interrupts); do
            echo 0-1 >/proc/irq/$n/smp_affinity_list
        done
        iptables -A INPUT -p tcp --dport 23 -m comment --comment "no telnet" -j DROP
        nft add table inet own
        nft 'add chain inet own in { type filter hook input priority 5; udp dport 69 drop; }'""")
    ssh = SshTarget(Inventory.read(hosts_file))
    with ssh.session():
        yield ssh
    guest.run("nft flush ruleset; systemctl start irqbalance")


def test_host_knobs_are_set_read_back_and_restored(guest, target):
    def look():
        return guest.run("; echo @; ".join(view for _, view, _ in KNOBS)).split("@")

    settings = [setting(*knob) for knob, _, _ in KNOBS]
    state, views = guest.run(STATE), look()
    with pytest.raises(InterruptedError), target.testbed() as bed:
        knobs = [knob_for(each) for each in settings]
        assert [knob.probe(bed, Command("any", False)) for knob in knobs] == [""] * len(knobs)
        apply_settings(bed, settings)
        for (_, _, wanted), knob, old, new in zip(KNOBS, knobs, views, look(), strict=True):
            assert old.strip() != new.strip() == wanted, knob.setting
            assert knob.holds(bed, knob.read(bed)), knob.setting
        raise InterruptedError
    assert (guest.run(STATE), look()) == (state, views)


def test_stopping_a_service_by_hand_needs_no_such_service(guest):
    save, apply, undo = scripts("absent", [setting("service", "rpstest-absent", "stopped")])
    guest.run(f"cd /run\n{save}\n{apply}\n{undo}")


def test_coalescing(guest, target):
    """QEMU's NIC cannot change it while it is up, and a tap device can."""
    look = "ethtool -c tap0 | awk '/^rx-frames:/ { print $2 }'"
    frames = setting("coalesce", "rx-frames", "32")
    guest.run("ip tuntap add tap0 mode tap; ethtool -C tap0 rx-frames 5")
    try:
        with target.testbed() as own:
            bed = replace(own, server=replace(own.server, nic="tap0"))
            assert knob_for(frames).probe(bed, Command("any", False)) == ""
            apply_settings(bed, [frames])
            assert guest.run(look) == knob_for(frames).read(bed) == "32"
        assert guest.run(look) == "5"
    finally:
        guest.run("ip link delete tap0")


def test_a_nic_with_several_queues(guest, target):
    """QEMU's has one, so an ifb device stands in: like ENA, it gets mq and an XPS map a queue."""
    look = (
        "tc qdisc show dev many | cut -d' ' -f2; cat /sys/class/net/many/queues/tx-*/xps_cpus; "
        "sysctl -n net.core.default_qdisc"
    )
    guest.run("modprobe ifb numifbs=0; ip link add many up numtxqueues 2 type ifb")
    try:
        before = guest.run(look).split()
        assert before == ["mq", "fq_codel", "fq_codel", "0", "0", "fq_codel"]
        with target.testbed() as single:
            bed = replace(single, server=replace(single.server, nic="many"))
            settings = [setting("qdisc", "", "noqueue"), setting("xps", "", "per-queue")]
            apply_settings(bed, settings)
            assert guest.run(look).split() == ["mq", "noqueue", "noqueue", "1", "2", "noqueue"]
            assert [knob_for(each).read(bed) for each in settings] == ["noqueue", "per-queue"]
        assert guest.run(look).split() == before
    finally:
        guest.run("ip link delete many")


@pytest.mark.parametrize(
    ("knob", "reason"),
    [
        (("coalesce", "adaptive-rx", "on"), "driver does not support it"),
        (("coalesce", "rx-usecs", "256"), "hypervisor does not offer it"),
        (("xps", "", "per-queue"), "single transmit queue"),
        (("boot", "selinux", "0"), "SELinux is not in use"),
        (("boot", "net.ifnames", "0"), "coming back with SSH"),
        (("boot", "mitigations", "off init=/bin/sh"), "may hold only"),
    ],
)
def test_a_knob_that_cannot_be_set_says_why(target, knob, reason):
    with target.testbed() as bed:
        assert reason in knob_for(setting(*knob)).probe(bed, Command("any", False))


@pytest.mark.parametrize(
    ("spoil", "mend", "reason"),
    [
        ("grub-reboot 1", "grub-editenv - unset next_entry", "already chosen"),
        ("touch /run/reboot-required", "rm /run/reboot-required", "waiting for a reboot"),
        (
            "sed -i.saved /next_entry/d /boot/grub/grub.cfg",
            "mv /boot/grub/grub.cfg.saved /boot/grub/grub.cfg",
            "cannot boot an added entry once",
        ),
        (
            "fallocate -l $(($(df --output=avail -m /boot | tail -1) - 100))M /boot/ballast",
            "rm /boot/ballast",
            "less than 150 MB free",
        ),
    ],
    ids=["next-entry", "update", "no-boot-once", "full"],
)
def test_an_unsafe_reboot_is_refused(guest, target, spoil, mend, reason, monkeypatch):
    monkeypatch.setattr("rpslab.measure.knobs.kernel.BUILD_GIGABYTES", 0)
    guest.run(spoil)
    try:
        with target.testbed() as bed:
            kernel = knob_for(setting("kernel", "", "general"))
            assert reason in kernel.probe(bed, Command("any", False))
    finally:
        guest.run(mend)
