"""The dead-man timer: a remote host undoes its own journal if the controller falls silent."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files

from rpslab.errors import LabError
from rpslab.measure.hosts.host import quote
from rpslab.measure.hosts.ssh import JOURNAL, REBOOT_WANTED, SshHost, grace_seconds

_UNITS = "/etc/systemd/system"


def _arm(host: SshHost, grace: int) -> None:
    folder = host.journal.folder
    name = f"rpslab-deadman{folder.removeprefix(JOURNAL)}.service"
    path, at_boot = f"{_UNITS}/{name}", f"{_UNITS}/multi-user.target.wants/{name}"
    host.write(f"{folder}/deadman.sh", files(__package__).joinpath("deadman.sh").read_text())
    command = f"/bin/sh {folder}/deadman.sh {grace} {REBOOT_WANTED}"
    # KillMode: a daemon that an undo script starts again must outlive the timer.
    unit = f"[Service]\nExecStart={command}\nKillMode=process\n"
    # It is not stopped, since it may be what is restoring. It ends when the journal has gone.
    host.journal.record("remove the dead-man timer", f"rm -f {path} {at_boot}", persists=True)
    host.run(
        f"""set -e
        echo 0 >{folder}/heartbeat
        if [ -d /run/systemd/system ]; then
            printf %s {quote(unit)} >{path}
            ln -sf {path} {at_boot}
            systemctl restart {name}
        else
            setsid -f {command} </dev/null >/dev/null 2>&1
        fi""",
        doing="start the dead-man timer",
    )


@contextmanager
def dead_man(host: SshHost) -> Iterator[None]:
    grace = grace_seconds()
    _arm(host, grace)
    over = threading.Event()

    def beat() -> None:
        for count in itertools.count(1):
            if over.wait(min(grace / 6, 15)):
                return
            with suppress(LabError):  # it is rebooting, or the work itself will meet the failure
                host.attempt(f"echo {count} >{host.journal.folder}/heartbeat")

    threading.Thread(target=beat, name=f"heartbeat {host.name}", daemon=True).start()
    try:
        yield
    finally:
        over.set()
