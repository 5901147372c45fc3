"""What takes a whole machine: a search of machine-wide lines, netem, and Fei's ladder."""

import json

import pytest

from guest.emulator import STATE
from lab_support import ROOT, lab
from rpslab.chapters.catalog import find_chapter, read_catalog
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.servers.custom import Command
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import SshTarget
from rpslab.measure.trials.arms import apply_settings, live_arm
from rpslab.model.arm import Arm

pytestmark = pytest.mark.guest

LINES = {"vm.swappiness": "7", "net.core.netdev_budget": "512"}
LOOK = f"sysctl -n {' '.join(LINES)} | xargs"


def test_machine_wide_lines_are_searched_restored_and_exported(
    guest, hosts_file, server_cmd, tmp_path
):
    (tmp_path / "host.conf").write_text("".join(f"{k} = {v}\n" for k, v in LINES.items()))
    before = guest.run(f"{STATE}\n{LOOK}")
    words = ["--from", tmp_path / "host.conf", "--hosts", hosts_file, "--out", tmp_path / "out"]
    brief = ["--profile", "smoke", "-p", "connections", "4", "--no-site", "--data", tmp_path]
    said = json.loads(lab("tune", *words, *brief, "--server-cmd", server_cmd, "--json").stdout)
    assert [each["status"] for each in said["candidates"]] == ["no-detectable-effect"] * 2
    assert guest.run(f"{STATE}\n{LOOK}") == before
    files = tmp_path.glob("runs/*/tune/screen-full-load/setup-*/trials.json")
    trials = [trial for file in files for trial in json.loads(file.read_text())["trials"]]
    assert {trial["knobs"]["sysctl vm.swappiness"] for trial in trials} == {"7", "60"}

    script = (tmp_path / "out/rpslab-tune.sh").read_text()
    guest.run(f"cat >/run/tune.sh <<'END_OF_SCRIPT'\n{script}\nEND_OF_SCRIPT")
    assert "sysctl vm.swappiness is 60, not 7" in guest.attempt("sh /run/tune.sh check").stdout
    assert guest.run(f"sh /run/tune.sh apply; sh /run/tune.sh check >&2; {LOOK}") == "7 512"
    assert guest.run(f"sh /run/tune.sh undo; rm /run/tune.sh; {STATE}\n{LOOK}") == before


def test_feis_ladder_is_applied_step_by_step_read_back_and_undone(guest, hosts_file, server_cmd):
    steps = find_chapter(read_catalog(ROOT), "articles").round.articles["fei"].steps
    target, jsond = SshTarget(Inventory.read(hosts_file)), Command(server_cmd, False)
    before, applied, refused = guest.run(STATE), [], set()
    with target.session(), target.testbed() as bed:
        for step in steps:
            able = [each for each in step.knobs if not knob_for(each).probe(bed, jsond)]
            refused |= {each.kind for each in step.knobs if each not in able}
            apply_settings(bed, able)
            applied += able
        with live_arm(target, Arm("a", jsond, applied), 8080) as arm:
            assert arm.at_start.keys() == {each.key for each in applied}
            assert arm.drift(arm.read_knobs()) == []
    assert {"boot mitigations", "scheduler", "irq-affinity", "qdisc"} <= arm.at_start.keys()
    assert refused <= {"boot", "coalesce", "xps"}  # SELinux, and what a virtio NIC lacks
    assert guest.run(STATE) == before
