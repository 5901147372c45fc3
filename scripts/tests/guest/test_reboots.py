"""Boot rounds, against a real GRUB. These reboot the guest, and the last one powers it off."""

import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from guest.emulator import PATIENCE, STATE
from rpslab.measure.targets.aws.order import Order
from rpslab.measure.targets.aws.template import template

pytestmark = pytest.mark.guest

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
STARTED = "systemctl is-system-running --wait | grep -E 'running|degraded'"


def lab(*words):
    command = [Path(sys.executable).with_name("rpslab"), *words]
    done = subprocess.run(command, text=True, capture_output=True, timeout=6 * PATIENCE)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def test_the_chapter_boots_into_mitigations_off_and_back(guest, hosts_file, server_cmd, tmp_path):
    before = guest.run(STATE)
    lab(
        *("run", "boot-parameters", "--hosts", hosts_file, "--data", tmp_path, "--no-site"),
        *("--consent", "boot-parameters", "--consent", "reboot", "--profile", "smoke"),
        *("-p", "variants", "False", "-p", "connections", "4", "--server-cmd", server_cmd),
    )
    assert guest.run(STATE) == before
    lab("verify", "--data", tmp_path)
    (file,) = tmp_path.glob("runs/*/boot-parameters/boot-parameters/setup-01/trials.json")
    trials = json.loads(file.read_text())["trials"]
    read_back = {(trial["arm"], trial["knobs"]["boot mitigations"]) for trial in trials}
    assert read_back == {("a", "absent"), ("b", "off")}
    (fingerprint,) = tmp_path.glob("runs/*/hosts/server.json")
    assert json.loads(fingerprint.read_text())["emulated"]  # which keeps it off the site


CONTROLLER = """
import pathlib, sys
from rpslab.chapters.round import Setting
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import SshTarget
from rpslab.measure.trials.arms import apply_settings
target = SshTarget(Inventory.read(pathlib.Path(sys.argv[1])))
with target.session(), target.testbed() as bed:
    apply_settings(bed, [
        Setting(kind="service", name="cron", value="stopped"),
        Setting(kind="boot", name="mitigations", value="off"),
    ])
    print("applied", flush=True)
    sys.stdin.read()
"""


def test_the_timer_restores_the_guest_when_the_controller_is_killed(guest, hosts_file):
    guest.run("echo '# the owner had one already' >/boot/grub/custom.cfg")
    before = guest.run(STATE)
    with subprocess.Popen(
        [sys.executable, "-c", CONTROLLER, hosts_file],
        env=os.environ | {"RPSLAB_DEADMAN_SECONDS": "90"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as controller:
        try:
            assert controller.stdout.readline() == b"applied\n"
            defence = guest.run("cat /sys/devices/system/cpu/vulnerabilities/spectre_v1")
            assert defence.startswith("Vulnerable")
            assert " panic=10 " in guest.run("cat /proc/cmdline")
            during = guest.run(BOOT_ID)
        finally:
            controller.kill()
    guest.wait_until(f'[ "$({BOOT_ID})" != {during} ] && {STARTED}')
    assert guest.run(STATE) == before


def first_boot_script(deadline):
    instance = template(Order(60))["Resources"]["Server1"]["Properties"]
    moment = datetime.fromtimestamp(deadline, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    return instance["UserData"]["Fn::Base64"]["Fn::Sub"].replace("${Deadline}", moment)


def test_an_ec2_instance_prints_its_key_and_powers_off_at_its_deadline(guest):
    deadline = int(time.time()) + 24 * 3600
    guest.run(first_boot_script(deadline))
    key = (guest.folder / "known_hosts").read_text().split()[2]
    assert f"rpslab-host-key ssh-ed25519 {key}" in guest.console()

    # It is early, so the check that follows each boot must do nothing.
    guest.run("systemctl start rpslab-deadline.service; systemctl is-enabled rpslab-deadline.timer")
    assert guest.run("systemctl is-system-running || true") != "stopping"
    guest.attempt(f"date -s @{deadline - 5}")
    guest.process.wait(PATIENCE)
    assert "Power down" in guest.console()
