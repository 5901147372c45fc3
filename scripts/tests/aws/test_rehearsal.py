"""`run articles --target aws` from quote to deletion: moto is AWS, and sshd hosts the instances.

The hosts share this machine's kernel, read-only, so they set only a namespace's knobs and never
reboot. What they measure stays in the test's own folder.
"""

import json
import re
import sys
import threading
from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from aws.instances import TYPES, instances
from lab_support import ROOT, small_lab, wait_for
from rpslab import LabError, load
from rpslab.chapters.chapter import Chapter
from rpslab.cli.run import run
from rpslab.measure import loop
from rpslab.measure.hosts.ssh_session import Session
from rpslab.measure.session import MOST_RESTS
from rpslab.measure.targets.aws.access import standing_stacks
from rpslab.model.abilities import START_ROUND_TRIPS, TRIAL_ROUND_TRIPS
from ssh.sshd_hosts import sh

BRIEF = ["--profile", "smoke", "-p", "setups", "1", "-p", "connections", "8"]


@pytest.fixture
def hosts(cloud, tmp_path, monkeypatch):
    with instances(cloud, tmp_path / "sshd", monkeypatch) as made:
        monkeypatch.setenv("RPSLAB_DEADMAN_SECONDS", "12")
        lab = small_lab(tmp_path / "lab", "19-articles", "30-intel-vs-graviton")
        monkeypatch.setenv("RPSLAB_ROOT", str(lab))
        yield made
    assert cloud.live_instances() == []
    assert standing_stacks() == []


@pytest.fixture
def in_this_process(monkeypatch):
    """In place of papermill, so that a test can watch and disturb the set-ups."""

    def run_notebook(entry, options, report):
        try:
            Chapter(entry.name, options.changed()).measure(
                entry.round.model_dump(exclude_unset=True)
            )
        except LabError as error:
            return str(error)
        return ""

    monkeypatch.setattr(
        sys.modules["rpslab.cli.run"], "notebook_runner", lambda: nullcontext(run_notebook)
    )
    monkeypatch.setattr("rpslab.measure.session.REST_SECONDS", 0)


def rehearse(*words):
    return CliRunner().invoke(run, ["--target", "aws", "--yes", *words])


def cells(tmp_path):
    return load(tmp_path / "lab/data").trials


def test_the_whole_command_ends_in_a_site_and_no_instance(hosts, tmp_path):
    said = rehearse("articles", *BRIEF)
    assert said.exit_code == 0, said.output + repr(said.exception)
    assert re.search(r"Expected: \d+ min, about \$0\.\d\d", said.stderr)
    trials = cells(tmp_path)
    assert trials.groupby("run").x.apply(sorted).tolist() == [list(range(7))] * 2
    assert trials.valid.all()
    # The servers meet the same minutes: neither finishes before the other has begun.
    stored = sorted(
        (tmp_path / "lab/data/runs").glob("*/articles/*/setup-01"), key=lambda p: p.stat().st_mtime
    )
    assert len({path.parts[-4] for path in stored[:7]}) == 2
    page = (tmp_path / "lab/site/chapters/articles.html").read_text()
    assert "Settings that were not in force" in page
    assert [hosts.leftovers(name) for name in TYPES] == [[], [], []]
    assert not any((ROOT / "data/runs" / each).exists() for each in trials.run)


def test_a_lost_server_costs_only_its_own_part_and_is_continued(
    hosts, in_this_process, tmp_path, monkeypatch
):
    play, cut, disturbed_at = loop._play, threading.Event(), set()

    def cut_ssh_in_mid_trial():
        wait_for(lambda: "wrk" in hosts.processes("c6in.4xlarge").values())
        daemons = [pid for pid, name in hosts.processes("c6in.xlarge").items() if name == "sshd"]
        for pid in daemons:
            sh(f"grep -qas listener /proc/{pid}/cmdline || kill -KILL {pid} || :")
        cut.set()

    def disturbed(session, boot, batch):
        server, step = session.target.inventory.server, batch[0].planned.plan.a.x
        if (server, step) in disturbed_at:  # a further attempt is left in peace
            return play(session, boot, batch)
        disturbed_at.add((server, step))
        if (server, step) == ("server2", 2):
            hosts.switch_off("c6gn.xlarge")
        if (server, step) == ("server1", 4):
            threading.Thread(target=cut_ssh_in_mid_trial, daemon=True).start()
        return play(session, boot, batch)

    monkeypatch.setattr(loop, "_play", disturbed)
    said = rehearse("articles", *BRIEF, "--no-site")
    assert isinstance(said.exception, LabError), said.output + repr(said.exception)
    assert cut.is_set()
    steps = cells(tmp_path).groupby("run").x.apply(sorted)
    assert sorted(steps.tolist()) == [[0, 1], list(range(7))]
    lost = re.search(r"on a new stack.* --resume (\S+)", said.stderr)[1]
    assert steps[lost] == [0, 1]

    monkeypatch.setattr(loop, "_play", play)
    said = rehearse("--resume", lost, "--no-site", "--server-type", "c6in.xlarge")
    assert said.exit_code == 0, said.output + repr(said.exception)
    further = cells(tmp_path).query("run not in @steps.index")
    assert sorted(further.x) == [2, 3, 4, 5, 6]


def test_breaches_count_by_their_share_and_a_set_up_takes_few_round_trips(
    hosts, in_this_process, tmp_path, monkeypatch
):
    play, round_trip, trips, counts = loop._play, Session.round_trip, [], []

    def counted(session, requests):
        trips.extend([session] * ("heartbeat" not in requests[0].script))
        return round_trip(session, requests)

    def breached(session, boot, batch):
        step = batch[0].planned.plan.a.x
        hosts.run(
            "c6in.xlarge", f"echo {[0, 1][step] if step < 2 else 10**6 * (step < 5)} >/run/breach"
        )
        trips.clear()
        folders = play(session, boot, batch)
        counts.append(len(trips))
        return folders

    monkeypatch.setattr(Session, "round_trip", counted)
    monkeypatch.setattr(loop, "_play", breached)
    said = rehearse("articles", *BRIEF, "--no-site", "--server-type", "c6in.xlarge")
    assert said.exit_code == 0, said.output + repr(said.exception)
    assert cells(tmp_path).set_index("x").valid.tolist() == [True] * 2 + [False] * 3 + [True] * 2
    assert len(counts) == 7 + MOST_RESTS
    assert max(counts[1:]) <= START_ROUND_TRIPS + TRIAL_ROUND_TRIPS <= 15, json.dumps(counts)
