"""`tune` as a user runs it. test_search.py holds its decisions to known answers."""

import json
import signal
from pathlib import Path

import pytest

from lab_support import RPSLAB, everything_in, lab, refusal
from local.victims import Victim

FILE = """\
# from a blog
net.core.somaxconn = 100
net.ipv4.tcp_congestion_control = reno
net/ipv4/tcp_fin_timeout=  17
net.ipv4.tcp_window_scaling = 1
net.ipv4.conf.*.rp_filter = 1
net.ipv4.tcp_tw_recycle = 1
net.ipv4.tcp_sack = maybe
net.core.netdev_max_backlog = 5000
vm.swappiness = 3
net.core.somaxconn = 3000
"""
STATUSES = ["overridden", "try", "try", "already-set", "not-for-speed", "absent"]
STATUSES += ["rejected", "needs-host", "needs-host", "try"]


@pytest.fixture
def file(tmp_path):
    (tmp_path / "99-web.conf").write_text(FILE)
    return tmp_path / "99-web.conf"


def dry_run(*words):
    return json.loads(lab("tune", "--dry-run", "--json", *words).stdout)


def test_a_dry_run_gives_every_line_a_status(file):
    said = dry_run("--from", file, "--try", "max-events=1024,8,0")
    assert [each["status"] for each in said["candidates"]] == [*STATUSES, "try", "rejected"]
    assert (said["run"], said["confirmed"]) == (None, None)
    assert said["candidates"][2] | {"reason": ""} == {
        **{"source": "99-web.conf:4", "key": "net.ipv4.tcp_fin_timeout", "value": "17"},
        **{"status": "try", "reason": "", "ratio": None, "low": None, "high": None, "kept": False},
        "effects": [],
    }


@pytest.mark.parametrize(("value", "can_be_settled"), [(99_000_000, True), (1, False)])
def test_a_dry_run_says_which_machine_wide_lines_need_no_other_host(file, value, can_be_settled):
    file.write_text(f"net.core.netdev_max_backlog = {value}\nnet.ipv4.tcp_retries2 = 9\n")
    line, _ = dry_run("--from", file)["candidates"]
    assert ("A search here can still show" in line["reason"]) == can_be_settled


def test_a_profiles_bounds_and_includes_are_honoured_and_reported(tmp_path):
    profile = (
        "[main]\ninclude=other\n[sysctl]\nnet.core.somaxconn=>10\nnet.ipv4.tcp_fin_timeout=<9\n"
    )
    (tmp_path / "tuned.conf").write_text(profile)
    found = dry_run("--from", tmp_path / "tuned.conf")["candidates"]
    assert [each["status"] for each in found] == ["not-read", "already-set", "try"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--try", "threads=4"], "today's value and another"),
        (["--try", "threads=4,8", "--server-cmd", "app"], "Put {threads} in the command"),
        (["--from", "absent.conf"], "cannot be read"),
        (["-p", "guard_p99", "lots"], "or off to lift it"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(tmp_path, words, said):
    assert said in refusal("tune", *words, "--data", tmp_path)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("line", "off"),
    [
        ("net.ipv4.tcp_syncookies = 0", True),
        ("kernel.randomize_va_space = 0", True),
        ("net.ipv4.conf.*.accept_redirects = 1", True),
        ("net.ipv4.tcp_syncookies = 1", False),
    ],
)
def test_a_value_that_switches_a_protection_off_is_called_that(file, line, off):
    file.write_text(line)
    (found,) = dry_run("--from", file)["candidates"]
    assert found["status"] == "not-for-speed"
    assert ("switches off" in found["reason"]) == off


PRIVATE = """\
kernel.hostname = walnut1
net.ipv4.tcp_fastopen_key = 77007700
net.ipv4.tcp_fastopen_kye = walnut2
net.ipv4.tcp_congestion_control = walnut3
net.core.somaxconn = 900 walnut4
net.ipv4.tcp_fin_timeout = walnut5
db.walnut6 = 77007700
PASSWORD=walnut7
walnut8
vm.swappiness = "walnut9"
"""


@pytest.mark.slow
def test_what_may_be_private_in_a_file_is_neither_stored_nor_printed(file, tmp_path):
    file.write_text(PRIVATE)
    profile, data = tmp_path / "tuned.conf", tmp_path / "data"
    profile.write_text("[walnut]\nwalnut=walnut\n[sysctl]\nvm.dirty_ratio=${f:exec:walnut}\n")
    words = ["--from", file, "--from", profile, "--profile", "smoke", "--no-site", "--data", data]
    done = lab("tune", *words, "--out", tmp_path / "out")
    stored, printed = everything_in(data), done.stdout + done.stderr
    for secret in ("walnut", "77007700"):
        assert secret not in stored + printed
    assert "fastopen_kye" in printed
    assert "fastopen_kye" not in stored
    assert "walnut7" in (tmp_path / "out/annotated/99-web.conf").read_text()


def test_a_killed_search_leaves_nothing_and_resumes(file, tmp_path):
    words = ["tune", "--from", file, "--profile", "smoke", "--no-site", "--data", tmp_path]
    words += ["--traffic", "full-load"]
    victim = Victim(tmp_path, [*RPSLAB, *words], "tune/screen-full-load")
    victim.wait_until_measuring()
    victim.process.send_signal(signal.SIGKILL)
    victim.process.communicate()
    victim.assert_nothing_is_left()

    (run,) = (tmp_path / "runs").iterdir()
    file.write_text(FILE.replace("17", "18"))
    refused = lab(*words, "--resume", run.name, check=False)
    assert refused.returncode
    assert "not the settings that" in refused.stdout + refused.stderr
    file.write_text(FILE)
    said = json.loads(lab(*words, "--resume", run.name, "--json", "--out", tmp_path / "out").stdout)
    assert (said["run"], said["confirmed"]) == (run.name, None)  # a smoke run claims nothing
    assert all(each["kept"] for each in said["candidates"])
    written = (tmp_path / "out/annotated/99-web.conf").read_text()
    assert [line for line in written.splitlines() if line in FILE.splitlines()] == FILE.splitlines()
    assert written.count("# rpslab: ") == len(STATUSES)
    assert "--force" in refusal(*words, "--out", tmp_path / "out")
    assert Path(file).read_text() == FILE
