"""How this process gets to make namespaces: as root, through sudo, or in a user namespace."""

import base64
import functools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rpslab.errors import LabError
from rpslab.measure.hosts import broker
from rpslab.measure.hosts.host import Outcome

_INHERITED = "RPSLAB_BROKER"  # how `lab run` passes its privilege to the notebooks' kernels
_MAKE_A_VETH = "unshare --net ip link add name one type veth peer name two"
_IN_USER_NAMESPACE = [
    *("unshare", "--user", "--map-root-user", "--net", "--mount"),
    *("sh", "-c", 'mount -t tmpfs tmpfs /run && exec "$@"', "sh"),  # for a /run/netns of our own
]


@dataclass(frozen=True)
class Privilege:
    kind: str  # root, sudo, user-namespace or none
    socket: str = ""

    @property
    def is_real_root(self) -> bool:
        return self.kind in ("root", "sudo")

    def execute(self, script: str, stdin: bytes = b"", timeout: float = 60) -> Outcome:
        path = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
        environment = {**os.environ, "PATH": path, "LC_ALL": "C"}
        if not self.socket:
            return Outcome(*broker.run_script(script, stdin, timeout, environment))
        request = [script, base64.b64encode(stdin).decode(), timeout, environment]
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(self.socket)
                connection.sendall(json.dumps(request).encode() + b"\n")
                with connection.makefile("rb") as reply:
                    return Outcome(*json.load(reply))
        except (OSError, ValueError):
            raise LabError(
                "The lab's privileged helper has gone. Run `scripts/lab restore`, then start again."
            ) from None


def _start_broker(kind: str, prefix: list[str]) -> Privilege | None:
    if not shutil.which(prefix[0]):
        return None
    folder = Path(tempfile.mkdtemp(prefix="rpslab-broker-", dir="/tmp"))
    address = str(folder / "socket")
    command = [*prefix, sys.executable, "-I", "-B", broker.__file__, address, str(os.getpid())]
    started = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    found = Privilege(kind, address)
    if started.returncode == 0 and found.execute(_MAKE_A_VETH).status == 0:
        return found
    shutil.rmtree(folder)
    return None


def _sudo() -> list[str]:
    if sys.stdin and sys.stdin.isatty():
        return ["sudo", "-p", "rpslab needs root to make network namespaces. Password for %p: "]
    return ["sudo", "--askpass" if os.environ.get("SUDO_ASKPASS") else "--non-interactive"]


@functools.cache
def elevate() -> Privilege:
    """The best privilege to be had. It may ask for a password, once."""
    kind, _, address = os.environ.get(_INHERITED, "").partition(":")
    if address and Path(address).exists():
        return Privilege(kind, address)
    root = Privilege("root")
    probe = root.execute("command -v ip && command -v unshare")
    if probe.status:
        raise LabError(
            "The local target needs `ip` and `unshare`. Install iproute2 and util-linux."
        )
    if os.geteuid() == 0 and root.execute(_MAKE_A_VETH).status == 0:
        return root
    found = _start_broker("sudo", _sudo()) if os.geteuid() else None
    found = found or _start_broker("user-namespace", _IN_USER_NAMESPACE)
    if not found:
        raise LabError(
            "This machine refuses to make a network namespace with a veth pair, with sudo and "
            "without. Run the lab as a user who may use sudo. In Docker, start the container "
            "with --privileged. Ubuntu 24.04 restricts user namespaces, so it needs sudo. "
            "Or measure other machines with --target ssh."
        )
    os.environ[_INHERITED] = f"{found.kind}:{found.socket}"
    return found
