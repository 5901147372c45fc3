"""A user who is not root, with sudo and without. The account exists only in a mount namespace."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pexpect
import pytest

from lab_support import ROOT, RPSLAB, results
from rpslab.measure.hosts.host import quote

UID = 54321
PASSWORD = "only-in-this-test"


@pytest.fixture
def home():
    folder = Path(tempfile.mkdtemp(dir="/var/tmp"))
    os.chown(folder, UID, UID)
    yield folder
    for made in [folder, *Path("/var/tmp").glob(f"rpslab-*{UID}")]:
        shutil.rmtree(made)


def _reachable(scratch):
    """Shell that lets any user reach Python and the checkout, even under a private home."""
    wanted = {Path(sys.base_prefix).resolve(), ROOT}
    closed = {up for path in wanted for up in [path, *path.parents] if not up.stat().st_mode & 1}
    steps = []
    for number, folder in enumerate(sorted(closed)):
        layer = scratch / f"layer-{number}"
        steps.append(
            f"mkdir -p -m 755 {layer} && mount -t overlay overlay "
            f"-o lowerdir={layer}:{quote(folder)} {quote(folder)}"
        )
    return steps


def _skip_unless_a_user_can_run_the_checkout(tmp_path):
    reads = f"{quote(sys.executable)} -P -m rpslab --version"
    steps = [*_reachable(tmp_path), f"setpriv --reuid {UID} --regid {UID} --clear-groups {reads}"]
    tried = subprocess.run(["unshare", "--mount", "sh", "-c", " && ".join(steps)], cwd="/")
    if tried.returncode:
        pytest.skip("this checkout, or its Python, is closed to other users")


def as_user(home, tmp_path, sudoer):
    _skip_unless_a_user_can_run_the_checkout(tmp_path)
    # The ticket expires at once, so a second call of sudo would ask again.
    sudoers = "Defaults timestamp_timeout=0, use_pty\ntester ALL=(ALL) ALL" if sudoer else ""
    words = [*RPSLAB, "run", "gro", "--profile", "smoke", "-p", "setups", "1", "--no-site"]
    environment = f"HOME={home} RPSLAB_STATE={home}/state RPSLAB_ROOT={quote(ROOT)} PATH=/usr/bin"
    steps = [
        f"cp -a /etc {tmp_path}/etc && mount --bind {tmp_path}/etc /etc",
        *_reachable(tmp_path),
        f"useradd --no-log-init -u {UID} -d {home} -M tester",
        f"echo tester:{PASSWORD} | chpasswd",
        f"printf '%s\\n' {quote(sudoers)} > /etc/sudoers",
        "true" if sudoer else "mount --bind /bin/false /usr/bin/sudo",
        f"cd {home}",
        f"exec setpriv --reuid {UID} --regid tester --init-groups env -i {environment} "
        f"{' '.join(map(quote, words))} --data {home}",
    ]
    arguments = ["--mount", "sh", "-c", " && ".join(steps)]
    return pexpect.spawn("unshare", arguments, encoding="utf-8", timeout=600, dimensions=(24, 200))


def finish(session, home):
    outcome = session.expect([pexpect.EOF, "Password"])
    assert outcome == 0, "sudo asked again"
    session.close()
    assert session.exitstatus == 0, session.before
    assert results(home)["gro"]["b_rate"] > 0
    assert {path.stat().st_uid for path in (home / "runs").rglob("*")} == {UID}
    assert not list(home.glob("state/*"))
    return json.loads(next(home.glob("runs/*/manifest.json")).read_text())


def test_sudo_asks_once(home, tmp_path):
    session = as_user(home, tmp_path, sudoer=True)
    session.expect("Password for tester: ")
    session.sendline(PASSWORD)
    assert finish(session, home)["notes"] == []
    assert list(home.glob("runs/*/gro/gro/profile/a.folded.gz"))


def test_without_sudo_it_uses_a_user_namespace_and_says_what_that_costs(home, tmp_path):
    session = as_user(home, tmp_path, sudoer=False)
    session.expect("only a user namespace")
    assert "client-limited" in finish(session, home)["notes"][0]
