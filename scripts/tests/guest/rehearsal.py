"""The lab inside an emulated machine, run by a user with sudo, as a newcomer would run it.

Usage, as root and from scripts/tests: python -m guest.rehearsal [many-cpus] [arm]
"""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path

from packaging.markers import Marker

from guest import emulator

ROOT = Path(__file__).parents[3]
LOCK = ROOT / "requirements.txt"
# QEMU shows threads only on a processor that it calls Intel's.
MANY_CPUS = ("-cpu", "qemu64,vendor=GenuineIntel,+ssse3,+sse4.1,+sse4.2,+popcnt")
MANY_CPUS += ("-smp", "8,cores=4,threads=2")
HARDWARE = {"amd64": MANY_CPUS, "arm64": ("-smp", "4")}
SYSCTLS = "net.core.somaxconn = 8192\nnet.ipv4.tcp_slow_start_after_idle = 0\nvm.swappiness = 1\n"


def _packages(arch):
    """A disk with the lab's Python packages. They are installed from outside, which is quick."""

    def build(folder):
        machine = {"amd64": "x86_64", "arm64": "aarch64"}[arch]
        tags = ["manylinux2014", *(f"manylinux_2_{glibc}" for glibc in range(17, 37))]
        # pip would judge the markers by this machine's Python, and not by Debian 12's.
        guest = {"python_version": "3.11", "python_full_version": "3.11.2"}
        lines = [line.partition(";") for line in LOCK.read_text().splitlines() if "==" in line]
        pins = [pin for pin, _, marker in lines if not marker or Marker(marker).evaluate(guest)]
        (folder / "pins").write_text("\n".join(pins))
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-r", folder / "pins"]
        pip += ["--target", folder / "tree", "--python-version", "3.11"]
        subprocess.run([*pip, *(f"--platform={tag}_{machine}" for tag in tags)], check=True)
        make = ["mkfs.ext4", "-q", "-d", folder / "tree", folder / "disk.img", "2G"]
        subprocess.run(make, check=True)
        shutil.rmtree(folder / "tree")

    return emulator.cached(LOCK, arch, build) / "disk.img"


class Newcomer:
    def __init__(self, guest):
        self.guest = guest

    def run(self, script, **how):
        command = ["ssh", "-F", self.guest.ssh_config, "guest", script]
        return subprocess.run(command, check=True, **how)

    def python(self, *words, **how):
        variables = "PYTHONUNBUFFERED=1 PYTHONPATH=$PWD/scripts:/mnt RPSLAB_ROOT=$PWD"
        return self.run(f"cd lab && {variables} python3 {shlex.join(words)}", **how)

    def lab(self, *words, **how):
        return self.python("-m", "rpslab", *words, **how)

    def measure(self, *words):
        """The run's results. It must leave the machine as it found it."""
        look = f"{emulator.STATE}\nip netns list"
        before = self.guest.run(look)
        self.lab(*words, "--profile", "smoke", "--yes", "--no-site")
        assert self.guest.run(look) == before
        run = self.guest.run("ls /home/lab/lab/data/runs | tail -n 1")
        self.lab("verify", run)
        return json.loads(self.lab("results", run, "--json", stdout=subprocess.PIPE).stdout)


@contextmanager
def newcomer(folder, arch):
    drive = f"file={_packages(arch)},if=virtio,format=raw,readonly=on"
    with emulator.booted(folder, arch, (*HARDWARE[arch], "-m", "3072", "-drive", drive)) as guest:
        guest.run("mount -o ro /dev/vdb /mnt")
        parts = ["scripts/rpslab", "notebooks", "server", "data/published", "mkdocs.yml"]
        pack = ["tar", "-c", "--exclude=build", "--exclude=target", "-C", ROOT, *parts]
        files = subprocess.run(pack, check=True, stdout=subprocess.PIPE).stdout
        user = Newcomer(guest)
        user.run("mkdir lab && tar -x -C lab", input=files)
        metadata = distribution("rpslab").read_text("METADATA").encode()  # as pip would leave it
        user.run("install -D /dev/stdin lab/scripts/rpslab.dist-info/METADATA", input=metadata)
        yield user


def many_cpus(folder):
    with newcomer(folder, "amd64") as user:
        user.measure("run")
        user.run("cat > lab/mine.conf", input=SYSCTLS.encode())
        user.measure("tune", "--from", "mine.conf")


def arm(folder):
    with newcomer(folder, "arm64") as user:
        user.measure("run", "netfilter")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["many-cpus", "arm"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"many-cpus": many_cpus, "arm": arm}[name](Path(scratch))
        print(f"{name}: passed")
