"""--url: a server that the lab did not start, as a daemon and in a container."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from lab_support import ROOT, RPSLAB, everything_in, lab, refusal, results, wait_for
from rpslab.chapters.new_chapter import new_chapter, write_notebook
from rpslab.errors import LabError
from rpslab.measure.load.wrk import Wrk
from rpslab.measure.planning import Planner
from rpslab.measure.servers.custom import choose_server
from rpslab.measure.servers.finding import find_server
from rpslab.measure.targets.choose import open_target
from rpslab.measure.trials.arms import live_arm
from rpslab.measure.trials.trial import run_trial
from rpslab.model.arm import Arm
from rpslab.model.options import parse_options
from rpslab.model.setting import Setting
from running_nginx import ARGUMENTS, HOLD, INSTALL, NAME, PATH, QUEUE, kill_when_held, search
from ssh.sshd_hosts import ADDRESSES

SERVER = "bench-server"
ADDRESS = ADDRESSES[SERVER]
START = f"nginx {ARGUMENTS}"
STOP = "kill $(cat /run/web/pid); while [ -e /run/web/pid ]; do sleep 0.02; done"
RESTART = f"{STOP}; {START}"
SOMAXCONN = Setting(kind="sysctl", name="net.core.somaxconn", value="1000")
ON_A_HOST = {"target": "ssh", "server_host": "web", "client_hosts": "load"}


def options_for(hosts, host=ADDRESS, **more):
    url = f"http://{host}:8080{PATH}"
    return parse_options({"target": "ssh", "hosts": str(hosts.file), "url": url} | more)


@pytest.fixture
def daemon(hosts):
    hosts.run(SERVER, f"{INSTALL}{START}")
    yield
    hosts.run(SERVER, f"{STOP}; rm -r /run/web")


@pytest.fixture
def container(hosts):
    """As Docker makes one: a cgroup, and a network of its own that a firewall rule leads to."""
    mounted = re.search(r"(\S+) cgroup2 ", Path("/proc/mounts").read_text())[1]
    ours = re.search(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)[1]
    cgroup = Path(f"{mounted}{ours}/{hosts.stem}")
    cgroup.mkdir()
    try:
        hosts.run(
            SERVER,
            f"""set -e; {INSTALL}
            ip netns add box
            ip link add box0 type veth peer name eth0 netns box
            ip addr add 10.98.0.1/24 dev box0; ip link set box0 up
            ip -n box addr add 10.98.0.2/24 dev eth0; ip -n box link set eth0 up
            ip -n box route add default via 10.98.0.1
            echo 1 >/proc/sys/net/ipv4/ip_forward
            nft 'add table box; add chain box in {{ type nat hook prerouting priority -100; }}'
            nft add rule box in tcp dport 80 dnat to 10.98.0.2:8080
            echo $$ >/proc/{os.getpid()}/root{cgroup}/cgroup.procs
            ip netns exec box {START}
            setsid -f sleep 600 </dev/null >/dev/null 2>&1""",
        )
        yield cgroup
    finally:
        (cgroup / "cgroup.kill").write_text("1")
        wait_for(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        cgroup.rmdir()
        undo = "nft delete table box; ip link del box0; ip netns del box; rm -r /run/web"
        hosts.run(SERVER, f"{undo}; echo 0 >/proc/sys/net/ipv4/ip_forward")


def trials_in(folder):
    files = folder.glob("data/runs/*/tune/*/setup-*/trials.json")
    return [trial for file in files for trial in json.loads(file.read_text())["trials"]]


@pytest.mark.parametrize(
    ("url", "load", "host"),
    [
        ("https://Shop.example", ("https", "/"), "shop.example"),
        (" http://10.99.0.1:81/a?b=1#top\r\n", ("http", "/a?b=1"), "10.99.0.1:81"),
    ],
)
def test_the_url_gives_the_scheme_the_path_and_the_host_header(url, load, host):
    found = parse_options(ON_A_HOST | {"url": url}).load
    assert ((found.scheme, found.path), found.headers) == (load, {"Host": host})


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"url": "http://web/"}, "needs --server-host"),
        (ON_A_HOST | {"url": "web:80/hunter2"}, "http://HOST:PORT/PATH"),
        (ON_A_HOST | {"url": "http://me:hunter2@web/"}, "Authorization header"),
        (ON_A_HOST | {"url": "http://web:hunter2/"}, "port is not valid"),
        (ON_A_HOST | {"url": "http://[::1]/"}, "IPv4"),
        (ON_A_HOST | {"url": "http://web/", "port": 81}, "the URL gives it"),
        (ON_A_HOST | {"url": "http://web/", "server_cmd": "x"}, "starts no server"),
        (ON_A_HOST | {"restart_cmd": "x"}, "given with --url"),
    ],
)
def test_bad_parameters_are_refused_without_repeating_them(given, said):
    with pytest.raises(LabError, match=said) as caught:
        parse_options(given)
    assert "hunter2" not in str(caught.value)


def test_it_shows_the_load_and_asks_first(hosts, tmp_path):
    words = search(tmp_path, hosts.file, ADDRESS)
    said = refusal(*words)
    assert f"http://{NAME}:8080/<hidden>/<hidden>, on {SERVER}" in said
    assert "1 HTTP connection," in said
    assert "Add --yes" in said
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "wb", buffering=0) as keyboard, os.fdopen(theirs) as terminal:
        keyboard.write(b"\n")
        command = [*RPSLAB, *map(str, words)]
        done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "No load was sent." in done.stderr) == (1, True)
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("more", [{}, {"address": ADDRESS}])
def test_a_url_that_leads_to_another_host_is_refused(hosts, more):
    target = open_target(options_for(hosts, ADDRESSES["bench-load2"], **more))
    with pytest.raises(LabError, match="only to the host that you name"), target.session():
        pass


def test_a_port_that_is_empty_or_forwarded_elsewhere_is_refused(hosts):
    target = open_target(options_for(hosts, "127.0.0.1"))
    with target.session(), target.testbed() as bed:
        assert bed.server.address == ADDRESS
        with pytest.raises(LabError, match="No server listens on port 8080"):
            find_server(bed.server, 8080)
        bed.server.host.journal.record("remove the rule", "nft delete table away")
        bed.server.host.run(
            "nft 'add table away; add chain away in { type nat hook prerouting priority -100; }; "
            "add rule away in tcp dport 8080 dnat to 10.99.0.77'"
        )
        with pytest.raises(LabError, match="neither that host nor a running container"):
            find_server(bed.server, 8080)


def test_a_container_is_found_behind_its_published_port(hosts, container):
    options = options_for(hosts, url=f"http://{NAME}{PATH}", address=ADDRESS, connections=4)
    target, server = open_target(options), choose_server(options)
    with target.session(), target.testbed() as bed:
        why = Planner(options, server, target, bed).probe(SOMAXCONN, server)
        with live_arm(target, Arm("a", server, [], options.load), 0) as live:
            (raw,) = run_trial(Wrk(), [live])
            pids = set(map(str, live.running.pids()))
    assert raw.trial.user_seconds + raw.trial.system_seconds > 0
    assert raw.trial.counters["TcpInSegs"] >= raw.requests > 100  # the container's own counter
    assert pids == {*(container / "cgroup.procs").read_text().split()}
    assert len(pids) == 4  # a master, two workers, and one that is no relative of theirs
    assert "a network of its own" in why


def test_an_option_fills_the_command_and_todays_value_comes_back(hosts, daemon):
    command = f"echo {{threads}} >>/run/web/tried; {RESTART}"
    options = options_for(hosts, restart_cmd=command, tune_try=["threads=1,2"])
    target, two = open_target(options), Setting(kind="option", name="threads", value="2")
    with target.session(), live_arm(target, Arm("a", choose_server(options), [two]), 0) as live:
        names = hosts.processes(SERVER)
        assert [names[pid] for pid in live.running.pids()] == ["nginx"] * 3
    assert hosts.run(SERVER, "cat /run/web/tried").split() == ["2", "1"]
    ignored = hosts.run(SERVER, "grep SigIgn /proc/$(cat /run/web/pid)/status").split()[1]
    assert not int(ignored, 16) & 0x4003  # HUP, INT and TERM, which the journal's script ignores


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("true", "left the server's listening socket open"),
        ("[ -e /run/web/once ] || { touch /run/web/once; exit 7; }", "failed, with status 7"),
    ],
)
def test_a_command_that_restarts_nothing_is_refused(hosts, daemon, command, said):
    options = options_for(hosts, restart_cmd=command, start_seconds=1)
    target, arm = open_target(options), Arm("a", choose_server(options), [SOMAXCONN])
    with pytest.raises(LabError, match=said), target.session(), live_arm(target, arm, 0):
        pass
    assert hosts.run(SERVER, "cat /proc/sys/net/core/somaxconn") == "4096"


def test_without_a_command_it_is_never_restarted(hosts, daemon, tmp_path):
    before = hosts.run(SERVER, "cat /run/web/pid")
    lines = "net.core.somaxconn = 1000\nnet.ipv4.tcp_autocorking = 0\n"
    words = [*search(tmp_path, hosts.file, ADDRESS, lines), "--try", "threads=1,2", "--yes"]
    outputs = ["--report", tmp_path / "data/r.html", "--summary", tmp_path / "summary.md"]
    queue, corking, threads = json.loads(lab(*words, *outputs).stdout)["candidates"]
    assert ["--restart-cmd" in each["reason"] for each in (queue, threads)] == [True, True]
    assert corking["status"] == "no-detectable-effect"
    assert sum(t["user_seconds"] + t["system_seconds"] for t in trials_in(tmp_path)) > 0
    assert hosts.run(SERVER, "cat /run/web/pid") == before
    assert "net.ipv4.tcp_autocorking = 0" in (tmp_path / "data/r.html").read_text()
    assert "| mine.conf:2: net.ipv4.tcp\\_autocorking" in (tmp_path / "summary.md").read_text()
    assert not re.search(f"{NAME}|t0ps3cret|{ADDRESS}", everything_in(tmp_path / "data"))


def test_restore_restarts_it_after_the_lab_is_killed(hosts, daemon, tmp_path):
    command = f"KEY=hunter2 true; {RESTART}{HOLD}"
    words = [*search(tmp_path, hosts.file, ADDRESS), "--yes", "--restart-cmd", command]
    kill_when_held(words, lambda script: hosts.wait_until(SERVER, script))
    assert hosts.run(SERVER, QUEUE) == "1000"
    assert "restart the server" in lab("restore", "--hosts", hosts.file).stdout
    assert hosts.run(SERVER, QUEUE) == "4096"
    assert "hunter2" not in everything_in(tmp_path / "data")


def test_a_chapter_is_run_against_it(hosts, daemon, tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "data").mkdir()
    (tmp_path / "mkdocs.yml").touch()
    (tmp_path / "data/published").symlink_to(ROOT / "data/published")
    write_notebook(tmp_path / "notebooks/50-corking.ipynb", new_chapter("corking"))
    monkeypatch.setenv("RPSLAB_ROOT", str(tmp_path))
    server = ["--url", f"http://{NAME}:8080{PATH}", "--address", ADDRESS, "--restart-cmd", RESTART]
    small = ["--profile", "smoke", "-p", "connections", "4", "--no-site"]
    lab("run", "corking", "--hosts", hosts.file, *server, *small, "--yes")
    assert results(tmp_path / "data")["corking"]["ratio"] > 0
    assert not re.search(f"{NAME}|t0ps3cret|/run/web", everything_in(tmp_path / "data/runs"))
