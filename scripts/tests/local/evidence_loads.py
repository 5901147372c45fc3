"""Loads that do, or do not, reach a setting. Usage: evidence_loads.py LOAD reach|spare SNAPSHOT

It moves into a server's namespace of its own, joined to a client's. Both end with it.
"""

import ctypes
import errno
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

LIBC = ctypes.CDLL(None)
NEW_NETWORK = 0x40000000
SERVER, CLIENT = ("192.0.2.1", 80), ("192.0.2.2", 80)
NAMESPACES = {}
KEPT = []  # sockets stay open until the counters are read


def sh(script):
    subprocess.run(["sh", "-ec", script], check=True)


@contextmanager
def on_the_client():
    assert LIBC.setns(NAMESPACES["client"], NEW_NETWORK) == 0
    yield
    assert LIBC.setns(NAMESPACES["server"], NEW_NETWORK) == 0


def make_namespaces():
    for name in ("client", "server"):
        if LIBC.unshare(NEW_NETWORK):
            sys.exit("could not make a network namespace")
        NAMESPACES[name] = os.open("/proc/self/ns/net", os.O_RDONLY)
    client = f"/proc/{os.getpid()}/fd/{NAMESPACES['client']}"
    sh(f"ip link add nic type veth peer name nic netns {client}")
    sh(f"ip address add {SERVER[0]}/24 dev nic; ip link set nic up")
    with on_the_client():
        sh(f"ip address add {CLIENT[0]}/24 dev nic; ip link set nic up")


def drop(packets):
    sh(f"nft 'table ip t {{ chain c {{ type filter hook input priority 0; {packets} drop; }}; }}'")


def kept(each):
    KEPT.append(each)
    return each


def listen(address=SERVER):
    return kept(socket.create_server(address, backlog=1000))


def client_socket():
    with on_the_client():
        return kept(socket.socket())


def connect(listener):
    client = client_socket()
    client.connect(SERVER)
    return client, kept(listener.accept()[0])


def burst():
    listen()
    for _ in range(20):
        client = client_socket()
        client.setblocking(False)
        client.connect_ex(SERVER)
    time.sleep(0.2)


def accept_queue(reach):
    sh(f"sysctl -q net.core.somaxconn={2 if reach else 100}")
    burst()


def half_open(reach, cookies=0):
    sh(f"sysctl -q net.ipv4.tcp_syncookies={cookies}")
    sh(f"sysctl -q net.ipv4.tcp_max_syn_backlog={4 if reach else 100}")
    with on_the_client():
        drop("tcp sport 80")
    burst()


def half_open_with_cookies(reach):
    half_open(reach, cookies=1)


def unfinished_handshake(reach):
    if reach:
        drop("tcp flags == ack")
    listen()
    client_socket().connect(SERVER)
    time.sleep(1.4)


def back_end(reach):
    """With two ports, a server can accept any number of connections, and open only two."""
    sh("sysctl -q net.ipv4.ip_local_port_range='40000 40001'")
    listener = listen()
    for _ in range(3):
        connect(listener)
    if reach:
        with on_the_client():
            listen(CLIENT)
        errors = [kept(socket.socket()).connect_ex(CLIENT) for _ in range(3)]
        assert errors == [0, 0, errno.EADDRNOTAVAIL]


def time_wait(reach):
    sh(f"sysctl -q net.ipv4.tcp_max_tw_buckets={2 if reach else 100}")
    listener = listen()
    for _ in range(10):
        client, server = connect(listener)
        server.close()
        client.recv(1)
        client.close()


def fast_open(reach):
    listener = listen()
    if reach:
        client_socket().sendto(b"request", socket.MSG_FASTOPEN, SERVER)
    connect(listener)


def small_writes(reach):
    sh("tc qdisc add dev nic root tbf rate 100kbit burst 1600 limit 100000")
    client, server = connect(listen())
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for piece in [b"x" * 100] * 40 if reach else [b"x" * 4000]:
        server.send(piece)
    client.recv(4000, socket.MSG_WAITALL)


def lost_reply(reach):
    _, server = connect(listen())
    if reach:
        with on_the_client():
            drop("tcp sport 80")
    server.send(b"reply")
    time.sleep(1)


def idle(reach):
    sh(f"sysctl -q net.ipv4.tcp_keepalive_time={1 if reach else 600}")
    _, server = connect(listen())
    server.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    time.sleep(1.4)


if __name__ == "__main__":
    load, aim, snapshot = sys.argv[1:]
    make_namespaces()
    sh(snapshot)
    globals()[load](aim == "reach")
    sh(snapshot)
