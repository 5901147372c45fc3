"""The rivals in server/rivals/. Building them needs their registries and toolchains."""

import os
import re

import pytest

from rpslab.measure.load.wrk import Wrk
from rpslab.measure.servers.custom import named_server, rival_names
from rpslab.measure.targets.local import LocalTarget
from rpslab.measure.trials.arms import live_arm
from rpslab.measure.trials.trial import run_trial
from rpslab.model.arm import Arm
from rpslab.model.traffic import Traffic
from rpslab.root import lab_root

ONE_FOR_EACH_TOOLCHAIN = "nginx h2o may-minihttp silverlining netty nodejs uvicorn"
CHOSEN = os.environ.get("RPSLAB_RIVALS", ONE_FOR_EACH_TOOLCHAIN)
PUBLIC_HOSTS = {"github.com", "maven.apache.org"}  # crates.io's index, and the POM's namespace


@pytest.mark.parametrize("name", rival_names())
def test_a_manifest_is_complete(name):
    manifest = named_server(name).manifest
    assert manifest.language and manifest.toolchain and manifest.duet
    assert manifest.install.keys() == {"apt", "dnf"}
    assert all(f"{{{field}}}" in manifest.start for field in ("host", "port", "workers"))


def test_the_usual_check_covers_every_toolchain():
    def toolchains(names):
        return {tuple(named_server(name).manifest.toolchain) for name in names}

    assert toolchains(ONE_FOR_EACH_TOOLCHAIN.split()) == toolchains(rival_names())


def test_no_lock_names_a_private_registry():
    files = [file for name in rival_names() for file in named_server(name).files]
    assert lab_root() / "server/rivals/hyper/Cargo.lock" in files
    named = {host for file in files for host in re.findall(r"https?://([\w.-]+)", file.read_text())}
    assert named <= PUBLIC_HOSTS


@pytest.mark.rivals
@pytest.mark.parametrize("name", rival_names() if CHOSEN == "all" else CHOSEN.split())
def test_a_rival_builds_and_serves(name, tmp_path, monkeypatch):
    monkeypatch.setenv("RPSLAB_STATE", str(tmp_path))
    server, target = named_server(name), LocalTarget()
    target.server_cpus = tuple(sorted(os.sched_getaffinity(0)))[:2]  # so that it has two workers
    with target.session():
        with target.testbed() as bed:
            assert server.obstacle(bed.server) == ""
        with live_arm(
            target, Arm("a", server, [], Traffic(connections=8, duration=1)), 8080
        ) as arm:
            (raw,) = run_trial(Wrk(), [arm])  # checks the body first
            arm.arm = Arm("a", server, [], Traffic(path="/missing", expect_status=404))
            Wrk().check(arm)
    report = raw.files[".wrk.txt"]
    assert '"read":0,"write":0,"status":0' in report
