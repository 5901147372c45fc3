"""Installing what this machine lacks. That comes before elevating, which needs `ip` itself."""

import os
import shutil
import subprocess
from collections.abc import Callable, Sequence

from rpslab.errors import LabError
from rpslab.measure.hosts.host import tail
from rpslab.measure.hosts.local import Machine
from rpslab.measure.hosts.packages import TOOLS, missing
from rpslab.measure.hosts.privilege import Privilege


def missing_here() -> list[str]:
    return missing(Machine(Privilege("none")), TOOLS)


def vital_among(names: Sequence[str]) -> list[str]:
    """Those without which nothing can be measured."""
    return [name for name in names if not TOOLS[name].without]


def install_command(names: Sequence[str]) -> str:
    """For this machine; empty if it has neither apt nor dnf."""
    if shutil.which("apt-get"):
        packages = " ".join(dict.fromkeys(TOOLS[name].apt for name in names))
        return f"apt-get update; apt-get install -y --no-install-recommends {packages}"
    if shutil.which("dnf"):
        return f"dnf install -y {' '.join(dict.fromkeys(TOOLS[name].dnf for name in names))}"
    return ""


def _install(names: Sequence[str]) -> str:
    """Returns the end of the package manager's output if it failed."""
    sudo = ["sudo"] if os.geteuid() else []
    if sudo and not shutil.which("sudo"):
        return "  sudo is not installed"
    # One package that this distribution lacks, often perf's, must not cost the others.
    singly = "; ".join(install_command([name]) for name in names)
    script = f"export DEBIAN_FRONTEND=noninteractive; {install_command(names)} || {{ {singly}; }}"
    command = [*sudo, "sh", "-c", script]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return tail(done.stdout, 4) if done.returncode else ""


def install_missing(agree: Callable[[str], bool]) -> list[str]:
    """Returns what is still missing and can be done without."""
    failure = ""
    names = missing_here()
    if names and install_command(names) and agree(", ".join(names)):
        failure = _install(names)
        names = missing_here()
    if vital := vital_among(names):
        command = install_command(vital)
        fix = f"Add --yes, or run this as root: {command}" if command else "Install them first."
        raise LabError(f"Measuring needs {', '.join(vital)}. {fix}\n{failure}".strip())
    return names
