"""Builds jsond, runs it on loopback, and talks to it over plain sockets."""

import os
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

SERVER = Path(__file__).resolve().parent.parent
PATIENCE = 30  # seconds; only a failing test waits this long
GREETING = b'{"message":"Hello, World!"}'
SANITIZE = "-fsanitize=address,undefined -fno-sanitize-recover=all"
ARM_CC = "aarch64-linux-gnu-gcc"
ON_ARM = pytest.param("arm-epoll", marks=pytest.mark.slow)  # qemu-user has no io_uring

BUILDS = {
    "release": [],
    "asan": ["OPT=1", "LTO=off", f"CFLAGS=-Werror {SANITIZE}"],
    "tsan": ["OPT=1", "LTO=off", "CFLAGS=-fsanitize=thread"],
    "arm": [f"CC={ARM_CC}", "OPT=2", "MARCH=generic", "CFLAGS=-Werror", "LDFLAGS=-static"],
}


def need(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def make(folder: Path, *arguments: str) -> Path:
    subprocess.run(["make", "-s", "-C", SERVER, f"BUILD={folder}", *arguments], check=True)
    return folder / "jsond"


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def request(path: str = "/json", *fields: str, method: str = "GET", body: bytes = b"") -> bytes:
    lines = [f"{method} {path} HTTP/1.1", "Host: test", *fields]
    if body:
        lines.append(f"Content-Length: {len(body)}")
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


@dataclass
class Reply:
    status: int
    fields: dict[str, str]
    body: bytes


class Client:
    def __init__(self, connected: socket.socket):
        self.socket = connected
        self.stream = connected.makefile("rb")

    def send(self, data: bytes) -> "Client":
        self.socket.sendall(data)
        return self

    def reply(self, head_only: bool = False) -> Reply:
        version, status, _ = self.stream.readline().split(b" ", 2)
        assert version == b"HTTP/1.1"
        fields = {}
        while (line := self.stream.readline()) != b"\r\n":
            name, value = line.decode().removesuffix("\r\n").split(": ", 1)
            fields[name.lower()] = value
        length = 0 if head_only else int(fields.get("content-length", 0))
        return Reply(int(status), fields, self.stream.read(length))

    def get(self, path: str = "/json") -> Reply:
        return self.send(request(path)).reply()

    def at_end(self) -> bool:
        """Waits for the server to close or to send more, and says whether it closed."""
        return self.stream.read(1) == b""

    def close(self) -> None:
        self.stream.close()
        self.socket.close()


def send_until_held_back(client: Client) -> int:
    """Returns how many whole requests were sent before the server stopped taking them."""
    one, sent = request(), 0
    block = one * 1000
    while select.select([], [client.socket], [], 0.5)[1]:
        sent += client.socket.send(block[sent % len(block) :])
        assert sent < 200_000_000, "the server never pushed back"
    return sent // len(one)


class Server:
    """A running jsond. Flags are keywords: `batch_wait=0` is `--batch-wait 0`."""

    def __init__(self, command: list[str], **flags: object):
        self.log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.clients: list[Client] = []
        arguments = list(command)
        for name, value in {"port": 0, "workers": 1, **flags}.items():
            arguments += [f"--{name.replace('_', '-')}", str(value)]
        self.process = subprocess.Popen(arguments, stderr=self.log, start_new_session=True)
        self.pid = self.process.pid
        eventually(lambda: "listening" in self.stderr() or self.process.poll() is not None)
        assert self.process.poll() is None, self.stderr()
        words = self.stderr().split("jsond: listening ")[1].split()
        self.settings = dict(word.split("=", 1) for word in words)
        self.address = (self.settings["bind"], int(self.settings["port"]))

    def stderr(self) -> str:
        return os.pread(self.log.fileno(), 1 << 20, 0).decode()

    def connect(self) -> Client:
        connected = socket.create_connection(self.address, PATIENCE)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.clients.append(Client(connected))
        return self.clients[-1]

    def proc(self, name: str) -> str:
        return Path(f"/proc/{self.pid}/{name}").read_text()

    def status(self, name: str) -> int:
        fields = dict(line.split(":", 1) for line in self.proc("status").splitlines())
        return int(fields[name].split()[0])

    def memory(self) -> int:
        """Bytes of the first worker's own memory, counted exactly from its page tables."""
        return 1024 * int(self.proc("smaps_rollup").split("Anonymous:")[1].split()[0])

    def descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))

    def workers(self) -> list[int]:
        return [self.pid, *map(int, self.proc(f"task/{self.pid}/children").split())]

    def stop(self) -> None:
        """Stops it and checks for a clean exit, which a sanitizer's finding would spoil."""
        for client in self.clients:
            client.close()
        if self.process.returncode is not None:  # the test has waited for it, and judged
            return
        self.process.terminate()
        try:
            assert self.process.wait(PATIENCE) == 0, self.stderr()
        except subprocess.TimeoutExpired:
            os.killpg(self.pid, signal.SIGKILL)
            raise
