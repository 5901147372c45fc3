"""nginx and its clients in network namespaces of our own, with one limit planted at a time.

Run as a program, this file is one of the helpers at its end.
"""

import fcntl
import http.client
import json
import os
import random
import resource
import secrets
import select
import shlex
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from lab_support import RPSLAB, wait_for

SERVER, CLIENT, PORT = "10.98.0.1", "10.98.0.77", 8080
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
WAYS = ("root", "nobody", "ssh")


@dataclass(frozen=True)
class Plant:
    load: str  # wrk's flags and path, or one of the helpers below
    delay_ms: int = 0
    loss_percent: float = 0
    mbit: float = 0
    server_sysctls: dict = field(default_factory=dict)
    client_sysctls: dict = field(default_factory=dict)
    listen: str = ""
    files: int = 20_000
    cpu_quota: bool = False
    is_service: bool = False
    beside_server: str = ""


SMALL = "4096 65536 65536"
PLANTS = {
    "healthy": Plant("-c8 /small", delay_ms=20),
    "healthy-large": Plant("-c2 /large", delay_ms=40, mbit=20),
    "accept-queue": Plant("burst", server_sysctls={"net.core.somaxconn": 2}),
    "send-buffer": Plant("-c2 /large", 40, server_sysctls={"net.ipv4.tcp_wmem": SMALL}),
    "receive-buffer": Plant("upload", 40, server_sysctls={"net.ipv4.tcp_rmem": SMALL}),
    "client-receive-buffer": Plant("-c2 /large", 40, client_sysctls={"net.ipv4.tcp_rmem": SMALL}),
    "retransmission": Plant("-c4 /large", delay_ms=20, loss_percent=2, mbit=40),
    "port-exhaustion": Plant(
        "-c4 /proxy",
        delay_ms=5,
        server_sysctls={"net.ipv4.ip_local_port_range": "40000 40049", "net.ipv4.tcp_tw_reuse": 0},
        beside_server="upstream",
    ),
    "file-descriptors": Plant("-c60 /small", delay_ms=20, files=40),
    "cgroup-throttling": Plant("-c8 /small", cpu_quota=True),
}


def sh(script):
    subprocess.run(["/bin/sh", "-ec", script], check=True)  # a test may put another sh on PATH


class Stage:
    def __init__(self, stack):
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rpstest-")))
        self.folder.chmod(0o755)
        self.name = f"rpstest-{secrets.token_hex(3)}"
        self.server, self.client = f"{self.name}-server", f"{self.name}-client"
        for namespace in (self.server, self.client):
            sh(f"ip netns add {namespace}; ip -n {namespace} link set lo up")
            stack.callback(sh, f"ip netns delete {namespace}")

    def start(self, namespace, *words, **how):
        inside = ["nsenter", f"--net=/run/netns/{namespace}"] if namespace else []
        process = self.stack.enter_context(subprocess.Popen([*inside, *map(str, words)], **how))
        self.stack.callback(process.terminate)
        return process

    def helper(self, namespace, *words):
        process = self.start(namespace, sys.executable, __file__, *words, stdout=subprocess.PIPE)
        assert process.stdout.readline() == b"ready\n"

    def connect(self, plant):
        if plant.delay_ms:
            ends = self.server, self.client
            self.helper(None, "path", *ends, plant.delay_ms, plant.loss_percent, plant.mbit)
        else:
            sh(f"ip -n {self.server} link add lan0 type veth peer name lan0 netns {self.client}")
        for namespace, address, sysctls in (
            (self.server, SERVER, plant.server_sysctls),
            (self.client, CLIENT, plant.client_sysctls),
        ):
            sh(f"""ip -n {namespace} addr add {address}/24 dev lan0
                ip -n {namespace} link set lan0 txqueuelen 10000 up""")
            for key, value in sysctls.items():
                sh(f"ip netns exec {namespace} sysctl -qw '{key}={value}'")

    def serve(self, plant):
        home = self.folder / "nginx"
        home.mkdir()
        (home / "large").write_bytes(bytes(1 << 20))
        shutil.chown(home, 65534)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (home / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid pid; error_log /dev/null;
            events {{ worker_connections 15000; }}
            http {{
                access_log off; keepalive_requests 100000000; client_max_body_size 0;
                lingering_time 1h; keepalive_timeout 1h; client_header_timeout 1h;
                {"".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                server {{
                    listen {PORT} {plant.listen}; root {home};
                    location /small {{ return 200 hello; }}
                    location /proxy {{ proxy_pass http://127.0.0.1:9000; }}
                }}
            }}""")
        groups = [self._throttled_cgroup()] if plant.cpu_quota else []
        groups += [self._service_cgroup()] if plant.is_service else []
        join = "".join(f"echo $$ > {group}/cgroup.procs; " for group in groups)
        command = f"prlimit --nofile={plant.files} {NOBODY} nginx -e /dev/null -p {home}"
        self.start(self.server, "sh", "-ec", f"{join}exec {command} -c nginx.conf")
        wait_for((home / "pid").exists, 20)

    def _service_cgroup(self):
        top = Path("/sys/fs/cgroup")
        group = (top / "unified" if (top / "unified").exists() else top) / f"{self.name}.service"
        group.mkdir()
        self.stack.callback(group.rmdir)
        return group

    def _throttled_cgroup(self):
        top = Path("/sys/fs/cgroup")
        is_v1 = (top / "cpu/cpu.cfs_quota_us").exists()
        group = top / "cpu" / self.name if is_v1 else top / self.name
        group.mkdir()
        self.stack.callback(group.rmdir)
        (group / ("cpu.cfs_quota_us" if is_v1 else "cpu.max")).write_text("2000")
        return group

    def send(self, load):
        if load.startswith("-"):
            *flags, path = shlex.split(load)
            url = f"http://{SERVER}:{PORT}{path}"
            self.start(self.client, "wrk", "-t1", "-d100", *flags, url, stdout=subprocess.DEVNULL)
        else:
            self.helper(self.client, *load.split())

    def _program(self, way, name, script):
        """The command finds this first on its PATH."""
        path = self.folder / way / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\nexec nsenter --net=/run/netns/{self.server} {script}\n")
        path.chmod(0o755)

    def open_ways(self):
        """For `nobody`, who also runs nginx, the host has no program but sh, awk and ss."""
        folder, bare = self.folder, self.folder / "bare"
        bare.mkdir()
        for tool in ("awk", "ss"):
            (bare / tool).symlink_to(
                shutil.which(tool.replace("awk", "mawk")) or shutil.which(tool)
            )
        self._program("stranger", "sh", f"{NOBODY.replace('65534', '65533')} /bin/sh")
        self._program("root", "sh", "/bin/sh")
        self._program("nobody", "sh", f"{NOBODY} env PATH={bare} /bin/sh")
        sh(f"cd {folder}; for key in login host; do ssh-keygen -q -t ed25519 -N '' -f $key; done")
        (folder / "sshd_config").write_text(
            f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/login.pub\nStrictModes no\n"
            f"PidFile {folder}/sshd.pid\nListenAddress 127.0.0.1\nSetEnv HOME={folder}\n"
        )
        (folder / "known_hosts").write_text("127.0.0.1 " + (folder / "host.pub").read_text())
        (folder / "ssh_config").write_text(
            f"Host watched\nHostName 127.0.0.1\nIdentityFile {folder}/login\nIdentitiesOnly yes\n"
            f"UserKnownHostsFile {folder}/known_hosts\nKexAlgorithms curve25519-sha256\n"
        )
        self._program("ssh", "ssh", f'{shutil.which("ssh")} -F {folder}/ssh_config "$@"')

    def start_sshd(self):
        script = "mount -t tmpfs none /run; mkdir /run/sshd; exec /usr/sbin/sshd -D -f $0"
        self.start(self.server, "unshare", "-m", "sh", "-ec", script, self.folder / "sshd_config")
        wait_for((self.folder / "sshd.pid").exists, 20)

    def diagnose(self, *words, way="root", seconds=2, port=PORT):
        if way == "ssh" and not (self.folder / "sshd.pid").exists():
            self.start_sshd()
        flags = ["--port", port, "--seconds", seconds, *words]
        flags += ["--host", "watched"] if way == "ssh" else []
        return subprocess.Popen(
            [*RPSLAB, "diagnose", *map(str, flags)],
            env=os.environ | {"PATH": f"{self.folder / way}:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )


def printed(process):
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    assert CLIENT not in output + errors
    return output


def found_by(process):
    return json.loads(printed(process))


def own_limits(found):
    """Other work on the machine can really hit a machine-wide one."""
    return [limit["name"] for limit in found["limits"] if limit["scope"] != "machine"]


@contextmanager
def planted(plant):
    with ExitStack() as stack:
        stage = Stage(stack)
        stage.connect(plant)
        stage.serve(plant)
        stage.open_ways()
        if plant.beside_server:
            stage.helper(stage.server, plant.beside_server)
        stage.send(plant.load)
        yield stage


def ready():
    print("ready", flush=True)


def path(server, client, delay_ms, loss_percent, mbit):
    """Joins two namespaces. Loss and the bottleneck are on the way to the client."""
    with suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, -20)
    ends = []
    for namespace in (server, client):
        ends.append(os.open("/dev/net/tun", os.O_RDWR))
        name = f"rps{secrets.token_hex(4)}"
        set_interface, bare_tun = 0x400454CA, 0x1001
        fcntl.ioctl(ends[-1], set_interface, struct.pack("16sH22x", name.encode(), bare_tun))
        sh(f"ip link set {name} netns {namespace} name lan0")
    ready()
    queues, free_at = {end: deque() for end in ends}, 0
    while True:
        due = min((queue[0][0] for queue in queues.values() if queue), default=time.monotonic() + 1)
        for end in select.select(ends, [], [], max(due - time.monotonic(), 0))[0]:
            packet, leaves = os.read(end, 2048), time.monotonic()
            if end == ends[0] and random.random() < float(loss_percent) / 100:
                continue
            if end == ends[0] and float(mbit):
                leaves = free_at = max(free_at, leaves) + 8 * len(packet) / float(mbit) / 1e6
            queues[ends[end == ends[0]]].append((leaves + float(delay_ms) / 2000, packet))
        for end, queue in queues.items():
            while queue and queue[0][0] <= time.monotonic():
                with suppress(OSError):  # the device is not up yet
                    os.write(end, queue.popleft()[1])


def burst():
    ready()
    for _ in range(500):
        with ExitStack() as stack:
            for each in [stack.enter_context(socket.socket()) for _ in range(200)]:
                each.setblocking(False)
                each.connect_ex((SERVER, PORT))
            time.sleep(0.2)


def upload():
    with socket.create_connection((SERVER, PORT)) as connection:
        connection.sendall(b"PUT /small HTTP/1.1\r\nHost: a\r\nContent-Length: 9999999999\r\n\r\n")
        ready()
        for _ in range(10_000):
            connection.sendall(bytes(65536))


def reader(pause):
    connection = http.client.HTTPConnection(SERVER, PORT)
    ready()
    for _ in range(200):
        connection.request("GET", "/large")
        connection.getresponse().read()
        time.sleep(float(pause))


def upstream():
    """It lets nginx close first, which leaves nginx's port in TIME-WAIT."""
    with socket.create_server(("127.0.0.1", 9000)) as listener:
        ready()
        while True:
            with listener.accept()[0] as connection, suppress(OSError):
                connection.recv(4096)
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")
                connection.recv(1)


def crowd(count, rate):
    """Many connections, which take turns to send a request."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (20_000, 20_000))
    connections = [socket.create_connection((SERVER, PORT)) for _ in range(int(count))]
    for connection in connections:
        for _ in range(5):
            connection.sendall(b"GET /small HTTP/1.1\r\nHost: a\r\n\r\n")
            connection.recv(4096)
    random.shuffle(connections)
    ready()
    start = time.monotonic()
    for turn in range(100 * int(rate)):
        time.sleep(max(start + turn / int(rate) - time.monotonic(), 0))
        connections[turn % int(count)].sendall(b"GET /small HTTP/1.1\r\nHost: a\r\n\r\n")
        connections[turn % int(count)].recv(4096)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
