"""Both ends of TCP over a path. Each is a program for a host: `path_ends.py ROLE ADDRESS PORT N`.

A client prints JSON on what it saw, which owes nothing to the relay's own record.
"""

import hashlib
import json
import resource
import socket
import struct
import sys
import threading
import time

REQUEST = struct.Struct("!QQ")  # the bytes that follow, and the bytes wanted back
PATIENCE = 40


def content(size):
    block = hashlib.shake_128().digest(min(size, 1_000_003))  # no multiple of a packet's size
    for start in range(0, size, len(block) or 1):
        yield block[: size - start]


def send(connection, size):
    for block in content(size):
        connection.sendall(block)


def expect(stream, size):
    for block in content(size):
        assert stream.read(len(block)) == block, "the bytes were changed on the way"


def tcp_info(connection):
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 160)
    fields = {"mss": 16, "retransmitted": 100, "least_rtt_us": 148, "data_packets": 156}
    return {name: struct.unpack_from("I", info, at)[0] for name, at in fields.items()}


def answer(connection):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with connection, connection.makefile("rb") as stream:
        while request := stream.read(REQUEST.size):
            coming, wanted = REQUEST.unpack(request)
            expect(stream, coming)
            send(connection, wanted)
            if not wanted:
                connection.sendall(json.dumps(tcp_info(connection)).encode() + b"\n")


def listen(where, backlog):
    with socket.create_server(where, backlog=backlog):
        print("listening", flush=True)
        time.sleep(600)


def serve(where, _):
    with socket.create_server(where) as listener:
        print("listening", flush=True)
        while True:
            threading.Thread(target=answer, args=[listener.accept()[0]]).start()


def exchange(where, up, down, times=1, patience=PATIENCE):
    """The seconds that each exchange took, and the server's own view of the connection."""
    with socket.create_connection(where, patience) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream, seconds = connection.makefile("rb"), []
        for _ in range(times):
            began = time.monotonic()
            connection.sendall(REQUEST.pack(up, down))
            send(connection, up)
            expect(stream, down)
            seconds.append(time.monotonic() - began)
        connection.sendall(REQUEST.pack(0, 0))
        return {"seconds": seconds, **json.loads(stream.readline())}


def ping(where, times):
    return exchange(where, 0, 1, times)


def download(where, size):
    return exchange(where, 0, size)


def upload(where, size):
    return exchange(where, size, 1)


def hangs(where, size):
    try:
        return not exchange(where, 0, size, patience=2)
    except TimeoutError:
        return True


def burst(where, count):
    """How many connections opened at once had to send their SYN again."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (count + 100, count + 100))
    connections = [socket.socket() for _ in range(count)]
    for connection in connections:
        connection.setblocking(False)
        connection.connect_ex(where)
    for connection in connections:
        connection.settimeout(PATIENCE)
        connection.send(b"x")  # waits until it is open
    return sum(tcp_info(connection)["retransmitted"] > 0 for connection in connections)


if __name__ == "__main__":
    role, address, port, amount = sys.argv[1:]
    print(json.dumps(globals()[role]((address, int(port)), int(amount))))
