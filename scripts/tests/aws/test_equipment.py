"""What the lab installs on instances that it made. dnf and go only take notes here."""

import subprocess
import sys

import pytest

from aws.instances import instances
from lab_support import wait_for
from rpslab.measure.hosts import awake, packages
from rpslab.measure.servers.custom import Folder, named_server, rival_names
from rpslab.measure.targets.aws import lifecycle
from rpslab.measure.targets.aws.equipment import equip, unavailable
from rpslab.measure.targets.aws.order import Order

pytestmark = pytest.mark.filterwarnings("ignore:Tried to parse AWS")

SERVERS = ("c6in.xlarge", "c6gn.xlarge")
# Like the real one on a first boot, this dnf finds its lock taken at first.
NOTE_TAKERS = r"""
mount --bind /dev/null /usr/bin/apt-get
cd /usr/local/sbin
cat >dnf <<'END'
#!/bin/sh
[ -e /run/dnf ] || { : >/run/dnf; echo "can't create transaction lock" >&2; exit 1; }
echo "$(cat /etc/dnf/vars/releasever) $*" >>/run/dnf
END
printf '#!/bin/sh\necho "$*" >/run/go\n' >go
chmod +x dnf go
"""


def test_only_h2o_cannot_be_had():
    assert [name for name in rival_names() if unavailable(named_server(name))] == ["h2o"]


def test_each_toolchain_is_installed_once_from_one_release(cloud, monkeypatch, tmp_path):
    monkeypatch.setattr(packages, "RETRY_PAUSES", "0")
    rivals = [named_server(name) for name in rival_names() if name != "h2o"]
    monkeypatch.setattr(Folder, "command", lambda *_: "")  # test_rivals.py builds them
    said = []
    with instances(cloud, tmp_path / "sshd", monkeypatch) as hosts:
        for number, name in enumerate(SERVERS):
            hosts.run(name, NOTE_TAKERS)
            hosts.run(name, f"echo 2023.{number} >/run/release")
            hosts.run(name, f"echo nginx 1.30.{number} >>/run/packages")
        with lifecycle.rented(Order(60), lambda _: True, print) as files:
            assert equip(files, rivals, ["wrk"], said.append) == (files, {})
        for name in SERVERS:
            repository = hosts.run(name, "cat /etc/yum.repos.d/nginx.repo")
            assert "packages/amzn/2023/$basearch/\ngpgcheck=1" in repository
            assert hosts.run(name, "cat /run/go").startswith("env -w GOPROXY")
            assert hosts.run(name, "cat /run/dnf").splitlines() == [
                f"2023.1 install -y {each}"
                for each in (
                    *("python3.11", "golang", "cargo gcc", "java-17-amazon-corretto-devel maven"),
                    *("nginx nginx-module-njs", "nodejs20"),
                )
            ]
    assert said[-1] == "Warning: the servers have different versions of nginx."


def test_the_machine_is_kept_awake_until_the_lab_ends_however_it_does(tmp_path):
    inhibitor = ["sh", "-c", f'touch {tmp_path}/held; "$0"; rm {tmp_path}/held']
    program = (
        f"import time, {awake.__name__} as a\na._INHIBITOR = {inhibitor}\n"
        "with a.awake(): time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", program]) as lab:
        try:
            wait_for((tmp_path / "held").exists)
        finally:
            lab.kill()
    wait_for(lambda: not (tmp_path / "held").exists())
