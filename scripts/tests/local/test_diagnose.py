"""`diagnose` against nginx, with limits that are really there."""

import os
import time
import tomllib
from dataclasses import replace

import pytest

from lab_support import refusal
from planted_limits import (
    CLIENT,
    PLANTS,
    PORT,
    SERVER,
    WAYS,
    Plant,
    found_by,
    own_limits,
    planted,
    printed,
)
from rpslab.tune.diagnose.shell import open_shell


@pytest.mark.parametrize("name", PLANTS)
def test_it_names_what_was_planted_and_nothing_else(name):
    plant = PLANTS[name]
    with planted(plant) as stage:
        watches = [stage.diagnose("--json", way=way) for way in WAYS]
        for found in [found_by(watch) for watch in watches]:
            assert own_limits(found) == ([] if name.startswith("healthy") else [name])
            traffic = found["traffic"]
            if plant.delay_ms >= 20:
                assert traffic["delay_ms"] == pytest.approx(plant.delay_ms, rel=0.1)
            assert plant.loss_percent / 2 <= traffic.get("loss_percent", 0)
            assert traffic.get("loss_percent", 0) <= plant.loss_percent * 2
            assert plant.mbit or "mbit" not in traffic
            assert ("path" in traffic) == ("/large" in plant.load)


def test_the_files_carry_a_send_buffer_to_tune(tmp_path):
    out = tmp_path / "two words"
    with planted(PLANTS["send-buffer"]) as stage:
        said = printed(stage.diagnose("--out", out))
    assert f"tune --traffic '{out}/traffic.toml' --from '{out}/suggested.conf'" in said
    traffic, lines = (out / "traffic.toml").read_text(), (out / "suggested.conf").read_text()
    assert CLIENT not in traffic + lines
    wanted = {"path": "{huge}", "connections": 2, "objective": "p50"}
    assert wanted.items() <= tomllib.loads(traffic).items()
    key, value = next(x for x in lines.splitlines() if x.startswith("net.ipv4")).split(" = ")
    cured = replace(PLANTS["send-buffer"], server_sysctls={key: value}, mbit=50)
    with planted(cured) as stage:
        assert "send-buffer" not in own_limits(found_by(stage.diagnose("--json")))


@pytest.mark.parametrize(
    ("name", "listen", "advice"),
    [("accept-queue", "backlog=2", "backlog="), ("send-buffer", "sndbuf=32k", "SO_SNDBUF")],
)
def test_no_sysctl_is_suggested_for_the_programs_own_limit(name, listen, advice):
    with planted(replace(PLANTS[name], server_sysctls={}, listen=listen)) as stage:
        (limit,) = [x for x in found_by(stage.diagnose("--json"))["limits"] if x["name"] == name]
    assert advice in limit["advice"]
    assert limit["suggested"] == {}


def test_another_ports_overflow_is_not_blamed_on_this_one():
    with planted(replace(PLANTS["accept-queue"], beside_server="upstream")) as stage:
        found = found_by(stage.diagnose("--json", port=9000))
    assert own_limits(found) == []
    assert "Another port's accept queue" in found["notes"][0]


@pytest.mark.parametrize("is_service", [False, True])
def test_another_user_finds_a_service_by_its_cgroup_or_says_what_is_hidden(is_service):
    with planted(replace(PLANTS["file-descriptors"], is_service=is_service)) as stage:
        found = found_by(stage.diagnose("--json", way="stranger"))
    anyone_may_count_files = os.stat("/proc/self/fd").st_size > 0  # noqa: PTH116
    is_seen = is_service and anyone_may_count_files
    assert own_limits(found) == (["file-descriptors"] if is_seen else [])
    assert any("open files" in each["what"] for each in found["unseen"]) != is_seen


def test_a_crowd_is_counted_from_a_part_of_it():
    with planted(Plant("crowd 2000 1000")) as stage:
        found = found_by(stage.diagnose("--json", seconds=4))
    assert found["traffic"]["connections"] == pytest.approx(2000, rel=0.25)
    assert found["traffic"]["rate"] == pytest.approx(1000, rel=0.35)
    assert "Most connections" in [each["what"] for each in found["unseen"]]


def test_a_connection_for_each_request_is_seen_as_that():
    with planted(Plant("-c30 -H 'Connection: close' /small", delay_ms=20)) as stage:
        traffic = found_by(stage.diagnose("--json"))["traffic"]
    assert traffic["keep_alive"] is False
    assert "rate" not in traffic


def test_a_pause_between_large_replies_is_measured():
    with planted(Plant("reader 0.5", delay_ms=10)) as stage:
        traffic = found_by(stage.diagnose("--json", seconds=4))["traffic"]
    assert traffic["pause_ms"] == pytest.approx(500, rel=0.35)
    assert "rate" not in traffic


def test_no_address_leaves_the_host(monkeypatch):
    with planted(PLANTS["healthy"]) as stage:
        time.sleep(0.5)
        monkeypatch.setenv("PATH", f"{stage.folder / 'root'}:{os.environ['PATH']}")
        with open_shell(None) as ask:
            lines = ask(f"sockets open -i state connected 'sport = :{PORT}'; outgoing")
    assert len(lines["open"]) >= 8
    assert CLIENT not in str(lines)
    assert SERVER not in str(lines)


def test_what_cannot_be_watched_is_refused_with_the_cause():
    with planted(PLANTS["healthy"]) as stage:
        assert "Nothing listens on TCP port 81" in stage.diagnose(port=81).communicate()[1]
        (stage.folder / "known_hosts").write_text("")
        with (stage.folder / "ssh_config").open("a") as config:
            config.write("BatchMode yes\n")
        assert "Host key verification failed" in stage.diagnose(way="ssh").communicate()[1]


def test_bad_flags_are_refused_before_watching(tmp_path):
    (tmp_path / "traffic.toml").write_text("mine")
    for flags, cause in [
        (["--out", tmp_path], "traffic.toml exists"),
        (["--out", tmp_path / "traffic.toml/below"], "not a folder"),
        (["--host", "two words"], "is not a host"),
        (["--seconds", "0"], "--seconds"),
    ]:
        assert cause in refusal("diagnose", "--port", PORT, *flags)
    assert (tmp_path / "traffic.toml").read_text() == "mine"
