"""A Debian guest under QEMU, with systemd, sshd and GRUB. Its timings mean nothing."""

import hashlib
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

RECIPE = Path(__file__).with_name("build-image.sh")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rpslab/guest"
PATIENCE = 600


def cached(recipe, arch, build):
    """A folder that `build` fills, once for each version of the file `recipe`."""
    folder = CACHE / f"{arch}-{hashlib.sha256(recipe.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        partial = folder.with_suffix(f".{os.getpid()}.partial")
        partial.mkdir(parents=True)
        try:
            build(partial)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder


def _run_with_arm_programs(command):
    """In a user namespace, which since Linux 6.7 can have its own list of program formats."""
    script = """echo; read -r _; exec sh -ec '
        mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
        cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
        exec "$@"' sh "$@" """
    inside = ["unshare", "-Umpf", "--mount-proc", "sh", "-ec", script, "sh", *command]
    with subprocess.Popen(inside, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        for ids in ("uid_map", "gid_map"):
            Path(f"/proc/{process.pid}/{ids}").write_text("0 0 65536")
        process.communicate(b"\n")
    assert process.returncode == 0, "Failed, as shown above. It needs qemu-user-static."


def image(arch="amd64"):
    def build(folder):
        if arch == "arm64":
            _run_with_arm_programs(["sh", RECIPE, folder, arch])
        else:
            subprocess.run(["sh", RECIPE, folder, arch], check=True, timeout=1800)

    return cached(RECIPE, arch, build)


def _machine(arch, source):
    if arch == "amd64":
        return ["qemu-system-x86_64"]
    boot = ["-kernel", source / "kernel", "-initrd", source / "initrd"]
    boot += ["-append", "root=/dev/vda1 rw console=ttyAMA0 norandmaps"]
    return ["qemu-system-aarch64", "-machine", "virt", "-cpu", "neoverse-n1", *boot]


@dataclass
class Guest:
    """A way in that shares no code with the lab, so that a test can check the lab's claims."""

    folder: Path
    process: subprocess.Popen
    http_port: int  # on this machine's loopback; it leads to the guest's 8080

    @property
    def ssh_config(self):
        return self.folder / "ssh_config"

    def console(self):
        return (self.folder / "console.log").read_text(errors="replace")

    def attempt(self, script):
        command = ["ssh", "-F", self.ssh_config, "-o", "ServerAliveInterval=20", "guest", "sudo sh"]
        return subprocess.run(
            command, input=script, text=True, capture_output=True, timeout=PATIENCE
        )

    def run(self, script):
        done = self.attempt(f"set -e\n{script}")
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def wait_until(self, script):
        give_up = time.monotonic() + PATIENCE
        while self.attempt(script).returncode != 0:
            console = self.console()[-2000:]
            assert self.process.poll() is None, f"the guest has stopped:\n{console}"
            assert time.monotonic() < give_up, f"never true: {script}\n{console}"
            time.sleep(2)


@contextmanager
def booted(folder, arch="amd64", hardware=("-smp", "2", "-m", "1024")):
    """A fresh copy of the image. It can reach nothing, and only this machine can reach it."""
    source = image(arch)
    disk = folder / "disk.qcow2"
    overlay = ["-f", "qcow2", "-F", "raw", "-b", source / "disk.img"]
    subprocess.run(["qemu-img", "create", "-q", *overlay, disk], check=True)
    anywhere = ("127.0.0.1", 0)
    with socket.create_server(anywhere) as ssh, socket.create_server(anywhere) as http:
        port, http_port = ssh.getsockname()[1], http.getsockname()[1]
    (folder / "console.log").touch()
    (folder / "known_hosts").write_text("guest " + (source / "host_key.pub").read_text())
    (folder / "ssh_config").write_text(
        f"Host guest\n  HostName 127.0.0.1\n  Port {port}\n  User lab\n  HostKeyAlias guest\n"
        f"  IdentityFile {source / 'id_ed25519'}\n  UserKnownHostsFile {folder / 'known_hosts'}\n"
        # The default key exchange takes seconds under emulation.
        "  KexAlgorithms curve25519-sha256\n  BatchMode yes\n  ConnectTimeout 20\n"
    )
    network = f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22"
    network += f",hostfwd=tcp:127.0.0.1:{http_port}-:8080"
    command = [*_machine(arch, source), "-accel", "tcg"]
    command += ["-netdev", network, "-device", "virtio-net-pci,netdev=net,romfile="]
    command += ["-display", "none", "-serial", f"file:{folder / 'console.log'}"]
    command += ["-drive", f"file={disk},if=virtio,cache=unsafe", *hardware]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            guest = Guest(folder, process, http_port)
            guest.wait_until("systemctl is-system-running --wait | grep -E 'running|degraded'")
            yield guest
        finally:
            process.kill()
            disk.unlink()


# All that the lab may touch, read without the lab's code.
STATE = """
cat /proc/cmdline; uname -r
find /boot -type f ! -name grubenv ! -path '*/i386-pc/*' -printf '%p %s %T@\\n' | sort
grub-editenv list | grep -v '=$' || true
ls /lib/modules /etc/systemd/system /etc/systemd/system/multi-user.target.wants
ls -d /var/lib/rpslab/* /var/tmp/rpslab-work-* /run/rpslab* 2>/dev/null || true
pgrep -l 'jsond|wrk$|perf$' || true
sysctl vm.swappiness net.core.busy_poll net.core.netdev_max_backlog net.core.default_qdisc
sysctl net.ipv4.tcp_congestion_control net.ipv4.tcp_allowed_congestion_control
cat /sys/kernel/mm/transparent_hugepage/enabled
systemctl is-active irqbalance cron || true
auditctl -l; nft -s list ruleset; tc qdisc show | cut -d' ' -f1-6
ethtool -c "$(ls /sys/class/net | grep -v lo)"
"""
