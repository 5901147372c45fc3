import subprocess
from pathlib import Path

import pytest

from rpslab import LabError
from rpslab.measure.hosts.journal import Journal
from rpslab.measure.hosts.local import Machine
from rpslab.measure.hosts.privilege import Privilege
from rpslab.measure.hosts.process import Process

pytestmark = pytest.mark.quick


@pytest.fixture
def journal(tmp_path):
    machine = Machine(Privilege("root"))
    machine.journal = Journal(machine, str(tmp_path / "a journal"))
    machine.journal.begin()
    return machine.journal


def test_entries_are_undone_newest_first_and_only_back_to_the_scope(journal, tmp_path):
    log = tmp_path / "log"
    journal.record("outer", f"echo outer >> {log}")
    with journal.scope():
        for name in ("first", "second"):
            journal.record(name, f"echo {name} >> {log}")
    assert log.read_text().split() == ["second", "first"]
    assert journal.restore() == ["outer"]
    assert not journal.is_unfinished()


def test_an_unfinished_journal_blocks_the_next_run(journal):
    with pytest.raises(LabError, match="scripts/lab restore"):
        Journal(journal.machine, journal.folder).begin()


def test_a_failed_undo_is_kept_and_does_not_stop_the_others(journal, tmp_path):
    journal.record("other", f"touch {tmp_path}/other")
    journal.record("stubborn", f"test -e {tmp_path}/mended")
    with pytest.raises(LabError, match="still to undo: stubborn"):
        journal.restore()
    assert (tmp_path / "other").exists()
    (tmp_path / "mended").touch()
    assert journal.restore() == ["stubborn"]


def test_after_a_reboot_only_what_persists_is_undone(journal, tmp_path):
    journal.record("a sysctl", f"touch {tmp_path}/sysctl")
    journal.record("a boot entry", "true", persists=True)
    this_boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    for entry in Path(journal.folder).glob("*.undo"):
        entry.write_text(entry.read_text().replace(this_boot, "an-earlier-boot"))
    assert journal.restore() == ["a boot entry"]
    assert not (tmp_path / "sysctl").exists()


def test_a_reused_pid_is_left_alone(journal):
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as bystander:
        journal.record("stop an older process with that pid", f"stop {bystander.pid} 1")
        journal.restore()
        assert bystander.poll() is None
        bystander.kill()


def test_forked_workers_are_stopped_even_if_they_ignore_sigterm(journal, tmp_path):
    script = f"trap '' TERM; sleep 600 & setsid sleep 600 & touch {tmp_path}/up; wait"
    process = Process.start(journal.machine, "a server", script, str(tmp_path / "server"))
    journal.machine.run(f"until [ -e {tmp_path}/up ]; do sleep 0.01; done")
    family = process.family()
    assert len(family) >= 4
    journal.restore()
    assert not any(Path(f"/proc/{member.pid}/fd/0").exists() for member in family)


def test_scripts_that_enter_a_namespace_together_keep_their_own_outcomes(session):
    scripts = ["printf 'no end'; exit 3", "set -e; echo said >&2; false; echo no", "if", "echo $0"]
    with session.target.testbed() as bed:
        host = bed.server.host
        together = host.at_once([lambda each=each: host.execute(each) for each in scripts])
    assert [(each.status, each.output) for each in together] == [
        (3, "no end"),
        (1, ""),
        (2, ""),
        (0, "sh\n"),
    ]
    assert [together[n].errors for n in (0, 1, 3)] == ["", "said\n", ""]
