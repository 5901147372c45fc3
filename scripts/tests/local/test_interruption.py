"""However a run ends, nothing of ours is left and finished set-ups are kept."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

from lab_support import ROOT, RPSLAB, lab, refusal, results
from local.victims import Victim


def lab_run(tmp_path, setups):
    options = ("--profile", "smoke", "-p", "setups", setups, "--no-site", "--data", tmp_path)
    return Victim(tmp_path, [*RPSLAB, "run", "gro", *options])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "sigterm"])
def test_a_signal_cleans_up(tmp_path, number):
    victim = lab_run(tmp_path, 30)
    victim.wait_until_measuring()
    assert "Another run" in refusal("run", "gro", "--data", tmp_path / "second", env=victim.env)
    assert "gro: 2 duet" in lab("plan", "gro", "--profile", "smoke", env=victim.env).stdout
    assert "Another run" in refusal("restore", env=victim.env)
    os.killpg(victim.process.pid, number)
    said = victim.process.communicate(timeout=120)[1]
    assert victim.process.returncode == 130
    assert re.search(f"--resume run-.* --data {tmp_path}", said)
    assert "Traceback" not in said
    victim.assert_nothing_is_left()


@pytest.mark.quick
def test_after_kill_9_restore_cleans_up_and_resume_finishes(tmp_path):
    victim = lab_run(tmp_path, 3)
    victim.wait_until_measuring()
    # The watcher would clean up by itself, so it goes first.
    doomed = [pid for pid, line in victim.ours().items() if "tail -s" in line and "sh -c" in line]
    for pid in [*doomed, victim.process.pid]:
        os.kill(pid, signal.SIGKILL)
    victim.process.communicate()
    assert "scripts/lab restore" in refusal("plan", "gro", env=victim.env)
    assert "remove namespace" in lab("restore", env=victim.env).stdout
    victim.assert_nothing_is_left()

    kept = {path: path.read_bytes() for path in victim.records()}
    (run,) = (tmp_path / "runs").iterdir()
    resume = ("run", "--resume", run.name, "--no-site", "--data", tmp_path)
    assert "has changed since it began: profile" in refusal(*resume, "--profile", "quick")
    lab(*resume)
    assert results(tmp_path)["gro"]["setups"] == 3
    assert all(path.read_bytes() == content for path, content in kept.items())


def test_a_terminated_bare_papermill_cleans_up_too(tmp_path):
    notebook = [
        Path(sys.executable).with_name("papermill"),
        ROOT / "notebooks/10-gro.ipynb",
        "out.ipynb",
    ]
    given = ("-p", "profile", "smoke", "-p", "setups", 30, "-p", "data", tmp_path)
    victim = Victim(tmp_path, [*notebook, *given])
    victim.wait_until_measuring()
    victim.process.terminate()
    victim.process.communicate(timeout=120)
    victim.assert_nothing_is_left()
