"""A search against nginx under systemd, through --url and --restart-cmd."""

import json
import re
import shutil
import subprocess

import pytest

from guest.emulator import STATE
from lab_support import lab
from rpslab.measure.servers.finding import find_server
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import SshTarget
from running_nginx import ARGUMENTS, HOLD, INSTALL, QUEUE, kill_when_held, search

pytestmark = pytest.mark.guest

RESTART = "systemctl restart web"
LOOK = f"{STATE}\nsysctl net.core.somaxconn; {QUEUE}; systemctl is-active web"
# The guest restarts slowly, so the limit is made one that a search would surely reach.
UNIT = """[Unit]
StartLimitIntervalSec=1h
StartLimitBurst=2
[Service]
Type=forking
PIDFile=/run/web/pid
ExecStart=/var/tmp/web/{loader} --library-path /var/tmp/web /var/tmp/web/nginx {arguments}
"""


@pytest.fixture(scope="module")
def unit(guest):
    """This machine's nginx, with its libraries, since the guest has none and can fetch nothing."""
    nginx = shutil.which("nginx") or "/usr/sbin/nginx"
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", nginx], text=True))
    guest.run("install -d -o lab /var/tmp/web")
    copy = ["scp", "-q", "-F", guest.ssh_config, nginx, *libraries, "guest:/var/tmp/web"]
    subprocess.run(copy, check=True)
    loader = next(each.rpartition("/")[2] for each in libraries if "/ld-" in each)
    text = UNIT.format(loader=loader, arguments=ARGUMENTS)
    guest.run(f"{INSTALL}echo '{text}' >/run/systemd/system/web.service; systemctl start web")
    yield
    guest.run("systemctl stop web; rm -r /run/systemd/system/web.service /run/web /var/tmp/web")


def test_the_unit_is_found_by_its_cgroup(guest, hosts_file, unit):
    target = SshTarget(Inventory.read(hosts_file))
    with target.session(), target.testbed() as bed:
        found = find_server(bed.server, 8080)
        pids = {str(each.pid) for each in found.family()}
    assert found.unit == "web.service"
    assert pids == {*guest.run("cat /sys/fs/cgroup/system.slice/web.service/cgroup.procs").split()}


def test_a_search_leaves_the_unit_running_as_it_was(guest, hosts_file, unit, tmp_path):
    before = guest.run(LOOK)
    words = [*search(tmp_path, hosts_file, "10.0.2.15"), "--yes", "--restart-cmd"]
    (line,) = json.loads(lab(*words, RESTART).stdout)["candidates"]
    assert line["status"] == "no-detectable-effect"
    files = tmp_path.glob("data/runs/*/tune/*/setup-*/trials.json")
    trials = [trial for file in files for trial in json.loads(file.read_text())["trials"]]
    assert {trial["in_force"]["listen backlog"] for trial in trials} == {"1000", "4096"}
    assert guest.run(LOOK) == before

    kill_when_held([*words, RESTART + HOLD], guest.wait_until)
    assert guest.run(QUEUE) == "1000"
    lab("restore", "--hosts", hosts_file)
    assert guest.run(LOOK) == before
