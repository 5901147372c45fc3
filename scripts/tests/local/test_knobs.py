"""Each knob really takes effect and is really undone, as seen by other means than its own."""

import contextlib
import itertools
import os
import re
import sys
from pathlib import Path

import pytest

from rpslab import LabError
from rpslab.measure.hosts.host import Host, quote
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.load.wrk import Wrk
from rpslab.measure.servers.starting import start_server
from rpslab.measure.trials.arms import LiveArm, apply_settings, live_arm
from rpslab.measure.trials.trial import run_trial
from rpslab.model.arm import Arm, two_arms
from rpslab.model.experiment import Experiment
from rpslab.model.setting import Setting, layered
from rpslab.model.traffic import Traffic

DEVICE = "/sys/class/net/{nic}/"


def setting(kind, value, name=""):
    return Setting(kind=kind, name=name, value=value)


def while_connected(session, bed, look):
    """What a command prints on the server's host while a client holds a served connection."""
    with bed.server.host.journal.scope():
        running = start_server(session.server, bed.server, 8080, session.server.stock)
        client = (
            "import socket, subprocess\n"
            f"s = socket.create_connection(('{bed.server.address}', 8080))\n"
            "s.sendall(b'GET /json HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n'); s.recv(999)\n"
            f"subprocess.run({bed.server.host.entered(look)!r}, shell=True)"
        )
        seen = bed.clients[0].host.run(f"{quote(sys.executable)} -c {quote(client)}")
        running.check_alive("in the test")
        return seen


@pytest.mark.parametrize(
    ("knob", "look", "effect"),
    [
        (setting("netfilter", "docker"), "cat /proc/net/nf_conntrack", "dport=8080"),
        (setting("packet-socket", "open"), "ss -0H", r"\*:veth0"),
        (setting("qdisc", "pfifo_fast"), "tc -s qdisc show dev veth0", r"fast.*\n Sent [1-9]"),
        (setting("congestion", "cubic"), "ss -tiH", "cubic"),
        (setting("congestion", "reno"), "ss -tiH", "reno"),
        (
            setting("offload", "on", "generic-receive-offload"),
            "ethtool -k veth0",
            "c-receive-offload: on",
        ),
        (setting("sysctl", "77", "net.core.somaxconn"), "ss -ltnH", r"LISTEN +0 +77 "),
        (setting("sysctl", "0", "net.ipv4.tcp_timestamps"), "ss -tiH", "mss:1460"),
        (
            setting("sysctl", "262144", "net.ipv4.tcp_max_syn_backlog"),
            "cat /proc/sys/net/ipv4/tcp_max_syn_backlog",
            "262144",
        ),
    ],
    ids=str,
)
def test_a_namespace_knob_acts_on_real_traffic_and_is_undone(session, knob, look, effect):
    with session.target.testbed() as bed:
        if knob.kind == "congestion":  # whatever this machine's default is, start from another
            apply_settings(
                bed, [setting("congestion", "cubic" if knob.value == "reno" else "reno")]
            )
        assert knob_for(knob).probe(bed, session.server) == ""
        with bed.server.host.journal.scope():
            apply_settings(bed, [knob])
            assert re.search(effect, while_connected(session, bed, look))
            bed.server.host.execute("conntrack -F")
        assert not re.search(effect, while_connected(session, bed, look))


def test_interrupt_deferral_holds_packets_back_and_is_undone(session):
    # A wait of a fifth of a second cannot be mistaken for noise, and nothing can beat it.
    knobs = [
        setting("offload", "on", "generic-receive-offload"),
        setting("sysfs", "200000000", DEVICE + "gro_flush_timeout"),
        setting("sysfs", "50", DEVICE + "napi_defer_hard_irqs"),
    ]
    with session.target.testbed() as bed:
        host = bed.server.host
        with host.journal.scope():
            apply_settings(bed, knobs)
            connect = f"socket.create_connection(('{bed.server.address}', 9))"
            knock = (
                "import contextlib, socket, time\nstart = time.monotonic()\nfor _ in range(4):\n"
                f"    with contextlib.suppress(OSError): {connect}\n"
                "print(time.monotonic() - start)"
            )
            waited = bed.clients[0].host.run(f"{quote(sys.executable)} -c {quote(knock)}")
            assert float(waited) > 0.4
        files = "cd /sys/class/net/veth0; cat gro_flush_timeout napi_defer_hard_irqs"
        assert host.run(files).split() == ["0", "0"]


def test_irq_suspension_is_set_and_undone_and_needs_no_napi(session):
    suspend = setting("irq-suspend", "5000000000")  # more than 32 bits hold
    knob = knob_for(suspend)
    with session.target.testbed() as bed:
        if "needs Linux" in (reason := knob.probe(bed, session.server)):
            pytest.skip(reason)
        assert reason == ""
        apply_settings(bed, [suspend])
        assert knob.read(bed) is None
        apply_settings(bed, [setting("offload", "on", "generic-receive-offload")])
        with bed.server.host.journal.scope():
            apply_settings(bed, [suspend])
            assert knob.read(bed) == "5000000000"
        assert knob.read(bed) == "0"
        bed.server.host.run(f"IF=veth0\n{knob_for(setting('irq-suspend', '7')).by_hand()}")
        assert knob.read(bed) == "7"


@pytest.mark.parametrize(
    ("knob", "look", "effect"),
    [
        (setting("server-flag", "on", "seccomp"), "cat /proc/{pid}/status", r"Seccomp:\s+2"),
        (setting("server-flag", "io_uring", "backend"), "ls -l /proc/{pid}/fd", "io_uring"),
        (setting("scheduler", "fifo"), "chrt -p {pid}", "SCHED_FIFO"),
        (setting("scheduler", "batch"), "chrt -p {pid}", "SCHED_BATCH"),
        (setting("server-flag", "7", "busy-poll"), "{epoll_params} {pid}", "busy_poll_usecs=7"),
    ],
    ids=str,
)
def test_a_process_knob_acts_on_its_server_alone(session, knob, look, effect):
    probe = f"{quote(sys.executable)} {quote(Path(__file__).with_name('epoll_params.py'))}"
    with session.planner() as planner:
        assert planner.probe(knob, session.server) == ""
    for knobs, expected in (([knob], True), ([], False)):
        spec = Arm("a", session.server, layered(session.server.stock, knobs))
        with live_arm(session.target, spec, 8080) as arm:
            pid = max(arm.running.process.family(), key=lambda m: (m.started, m.pid)).pid
            seen = arm.bed.server.host.run(look.format(pid=pid, epoll_params=probe))
            assert bool(re.search(effect, seen)) == expected
            assert arm.drift(arm.read_knobs()) == []
            assert Path(f"/proc/{pid}").stat().st_uid != 0
        assert not Path(f"/proc/{pid}/fd/0").exists()


@contextlib.contextmanager
def in_a_new_cgroup():
    top = next(filter(Path.is_dir, map(Path, ["/sys/fs/cgroup/cpu", "/sys/fs/cgroup"])))
    lines = (line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = {name: path for _, names, path in lines for name in names.split(",")}
    (group := top / f"rpstest-{os.getpid()}").mkdir()
    try:
        (group / "cgroup.procs").write_text("0")
        yield group
    finally:
        Path(f"{top}{own['cpu' if top.name == 'cpu' else '']}/cgroup.procs").write_text("0")
        group.rmdir()


def test_a_real_host_has_fifo_in_a_cgroup_with_no_real_time_budget(session, monkeypatch):
    """`ip netns exec` hides the cgroups. nsenter leaves them in view, as on a real host."""
    knob, machine = setting("scheduler", "fifo"), session.target.machine
    with session.target.testbed() as bed, in_a_new_cgroup() as group:
        if (group / "cpu.rt_runtime_us").exists():  # only such a kernel refuses
            assert not machine.succeeds("chrt --fifo 1 true")
        host = bed.server.host
        enter = f"nsenter --net=/run/netns/{host.name} sh -c "
        monkeypatch.setattr(host, "_inside", lambda script: enter + quote(script))
        assert all(host.succeeds(script) for script, _ in knob_for(knob).checks())
        with machine.journal.scope():
            settings = layered(session.server.stock, [knob])
            assert start_server(session.server, bed.server, 8080, settings).policy() == "fifo"
        assert str(os.getpid()) in (group / "cgroup.procs").read_text().split()


def test_with_two_server_cpus_each_has_a_queue_and_all_carry_traffic(session):
    """Its clients share those CPUs, which does not matter here."""
    session.target.server_cpus = cpus = tuple(sorted(os.sched_getaffinity(0))[:2])
    flags = [setting("server-flag", "on", name) for name in ("pin", "steer")]
    knobs = [*flags, setting("xps", "per-queue"), setting("qdisc", "pfifo_fast")]
    with session.planner() as planner:
        assert [planner.obstacle(knob, session.server) for knob in knobs] == [""] * 4
    traffic = Traffic(connections=64, duration=0.5)
    spec = Arm("a", session.server, layered(session.server.stock, knobs), traffic)
    with live_arm(session.target, spec, 8080) as arm:
        run_trial(Wrk(), [arm])
        assert arm.drift(arm.read_knobs()) == []
        host = arm.bed.server.host
        maps = host.run("cat /sys/class/net/veth0/queues/tx-*/xps_cpus").split()
        sent = re.findall(r"pfifo_fast.*\n Sent \d+ bytes (\d+)", host.run("tc -s qdisc"))
    assert [int(each.replace(",", ""), 16) for each in maps] == [1 << cpu for cpu in cpus]
    assert [int(packets) > 50 for packets in sent] == [True, True]


def test_a_build_flag_gives_another_binary(session):
    with session.target.testbed() as bed:
        builds = [[], [setting("build-flag", "on", "PGO")], [setting("build-flag", "0", "OPT")]]
        assert len({session.server.digest(bed.server, knobs) for knobs in builds}) == 3


@pytest.mark.quick
def test_the_hosts_own_firewall_comes_back(session):
    with session.target.testbed() as bed:
        host = bed.server.host
        host.run(
            "nft add table inet mine"
            " && nft add chain inet mine in '{ type filter hook input priority 0; }'"
            " && nft add rule inet mine in tcp dport 23 drop"
            " && iptables-nft -t nat -A OUTPUT -m addrtype --dst-type LOCAL"
            ' -m comment --comment "it\'s" -j RETURN'
        )
        look = "nft list table inet mine; iptables-nft -t nat -S"
        before = host.run(look)
        with host.journal.scope():
            apply_settings(bed, [setting("netfilter", "none")])
            assert host.run("nft list ruleset") == ""
        assert host.run(look) == before


@pytest.mark.parametrize(
    "knob",
    [
        setting("sysctl", "0", "vm.swappiness"),
        setting("sysctl", "1", "net.core.busy_poll"),
        setting("sysctl", "1", "net.netfilter.nf_conntrack_max"),
        setting("sysctl", "reno", "net.ipv4.tcp_allowed_congestion_control"),
        setting("sysfs", "never", "/sys/kernel/mm/transparent_hugepage/enabled"),
        setting("service", "stopped", "cron"),
        setting("audit", "never-task"),
        setting("boot", "off", "mitigations"),
    ],
    ids=str,
)
@pytest.mark.quick
def test_local_never_sets_what_belongs_to_the_whole_machine(session, knob):
    with session.planner() as planner:
        plan = planner.plan(Experiment("test", "test", two_arms(session.server, [], [knob]))).plan
    assert plan.not_run == "skipped"
    assert knob.key in plan.reason


@pytest.mark.quick
def test_a_knob_that_already_has_its_value_is_not_measured(session):
    with session.planner() as planner:
        found = knob_for(setting("sysctl", "", "net.core.somaxconn")).read(planner.bed)
        same = setting("sysctl", found, "net.core.somaxconn")
        assert (
            planner.plan(Experiment("t", "t", two_arms(session.server, [], [same]))).plan.not_run
            == "already-set"
        )


def test_a_knob_that_something_overwrites_spoils_the_trial(session):
    knobs = [*session.server.stock, setting("sysctl", "999", "net.core.somaxconn")]
    with live_arm(
        session.target, Arm("a", session.server, knobs, session.options.load), 8080
    ) as arm:
        arm.bed.server.host.run("echo 5 > /proc/sys/net/core/somaxconn")
        (raw,) = run_trial(Wrk(), [arm])
    assert raw.trial.problems == [
        "sysctl net.core.somaxconn changed from 999 to 5 during the trial"
    ]


STATE = """nft list ruleset; tc qdisc show; ip route; ethtool -k veth0; ss -0H; ss -ltnH
cd /proc/sys/net; cat core/somaxconn ipv4/tcp_congestion_control
cat /sys/class/net/veth0/gro_flush_timeout"""


@pytest.mark.parametrize("done_first", [False, True], ids=["before", "after"])
def test_a_failure_at_any_step_leaves_every_knob_as_it_was(session, monkeypatch, done_first):
    knobs = layered(
        session.server.stock,
        session.target.stock,
        [
            setting("sysctl", "999", "net.core.somaxconn"),
            setting("sysfs", "200000", DEVICE + "gro_flush_timeout"),
        ],
    )
    run = Host.run

    def failing_at(step):
        calls = itertools.count()

        def maybe(*arguments, **named):
            if next(calls) != step:
                return run(*arguments, **named)
            if done_first:
                run(*arguments, **named)
            raise LabError("injected")

        return maybe

    with session.target.testbed() as bed:
        host = bed.server.host
        session.server.command(bed.server, 8080, knobs)  # build first
        host.run("echo 1234 > /proc/sys/net/core/somaxconn")  # so that no default would do
        before = host.run(STATE)
        for step in itertools.count():
            finished = False
            with (
                contextlib.suppress(LabError),
                host.journal.scope(),
                monkeypatch.context() as patch,
            ):
                patch.setattr(Host, "run", failing_at(step))
                apply_settings(bed, knobs)
                running = start_server(session.server, bed.server, 8080, knobs)
                LiveArm(Arm("a", session.server, knobs), bed, running).read_knobs()
                finished = True
            assert host.run(STATE) == before, f"after a failure at step {step}"
            if finished:
                break
        assert step > 25
