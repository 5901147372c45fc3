"""A throwaway host for shell that a user would run: its own network, /run and processes."""

import subprocess

# Of the sysctls, only the namespace's own can be written.
_SET_UP = """\
set -e
mount -t tmpfs none /run
mount -t sysfs none /sys
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
ip link set lo up
ip link add nic0 up type veth peer name peer0
ip link set peer0 up
ip address add 192.0.2.1/24 dev nic0
ip route add default dev nic0
sysctl -qw net.core.somaxconn=4096
listen() { # port, backlog
    python3 -ISc "import os, socket, time
server = socket.create_server(('127.0.0.1', $1), backlog=${2:-65535})
os.fork() or time.sleep(300)" >/dev/null 2>&1
}
"""


def in_namespace(script, folder, shell="sh"):
    """Returns the lines that it printed, its errors among them."""
    unshare = ["unshare", "--net", "--mount-proc", "--pid", "--kill-child"]
    done = subprocess.run(
        [*unshare, shell, "-c", f"exec 2>&1\n{_SET_UP}{script}"],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()
