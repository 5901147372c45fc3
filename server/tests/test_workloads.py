"""/bytes, /sleep and /proxy, under every sanitizer."""

import contextlib
import functools
import random
import socket
import struct

import pytest

from jsond_harness import GREETING, ON_ARM, PATIENCE, Client, eventually, request

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@pytest.fixture(params=["asan-epoll", "asan-io_uring", "tsan-epoll", "tsan-io_uring", ON_ARM])
def start(request, run):
    which, backend = request.param.split("-")
    # TSan's fixed memory layout clashes with the wide address randomisation of some kernels.
    under = ["setarch", "--addr-no-randomize"] if which == "tsan" else []
    return functools.partial(run, which, under, backend=backend, workloads="on")


class Downstream:
    """A server whose every move the test makes."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.settimeout(PATIENCE)
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"

    def accept(self):
        connected = self.listener.accept()[0]
        connected.settimeout(PATIENCE)
        return Client(connected)


def read_target(link):
    target = link.stream.readline().split()[1]
    while link.stream.readline().strip():
        pass
    return target


@pytest.fixture
def downstream():
    server = Downstream()
    with server.listener:
        yield server


def reset(client):
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


def test_sizes_and_delays_have_limits(start):
    client = start().connect()
    for size in [0, 1, 5000, 2**20]:
        assert client.get(f"/bytes/{size}").body == b"x" * size
    for path in ["/bytes/1048577", "/bytes/", "/bytes/-1", "/sleep/1000001", "/sleep/1ms"]:
        reply = client.get(path)
        assert reply.status == 400
        assert b"number from 0 to" in reply.body
    assert client.send(request("/bytes/1", method="PUT")).reply().status == 405
    assert client.get("/proxy/json").status == 404  # there is no --downstream


@pytest.mark.parametrize("blocking", ["inline", "pool"])
def test_pipelined_replies_keep_their_order(start, blocking):
    server, rng = start(blocking=blocking, pool_threads=4), random.Random(3)
    menu = {f"/sleep/{us}": b"slept %d" % us for us in [0, 1, 300, 2000]}
    menu |= {"/json": GREETING, "/bytes/300000": b"x" * 300_000}
    orders = {server.connect(): rng.choices(list(menu), k=40) for _ in range(8)}
    for client, paths in orders.items():
        client.send(b"".join(map(request, paths)))
    for client, paths in orders.items():
        assert [client.reply().body for _ in paths] == [menu[path] for path in paths]


def test_an_inline_sleep_blocks_the_event_loop(run, backend):
    server = run(backend=backend, workloads="on", blocking="inline")
    client = server.connect().send(request() + request("/sleep/100000"))
    # Even the reply that was ready first cannot leave until the sleep is over.
    assert client.socket.recv(1000).endswith(b"slept 100000")
    assert server.status("Threads") == 1


def test_a_pooled_sleep_holds_up_nobody_else(run, backend):
    server = run(backend=backend, workloads="on", blocking="pool", pool_threads=3)
    assert server.status("Threads") == 4
    # Inline, these would outlast the other client's patience.
    sleeper = server.connect().send(request() + request("/sleep/500000") * 4 * PATIENCE)
    assert sleeper.reply().body == GREETING
    assert server.connect().get().body == GREETING
    reset(sleeper)


@pytest.mark.parametrize("leave", [Client.close, reset])
def test_a_client_may_leave_while_the_pool_works(start, leave):
    server = start()
    assert server.connect().get().status == 200
    before = server.descriptors()
    for _ in range(20):
        client = server.connect().send(request() + request("/sleep/20000") * 2)
        assert client.reply().status == 200
        leave(client)
    eventually(lambda: server.descriptors() == before)


def test_a_pooled_reply_honours_close_and_head(start):
    client = start().connect()
    client.send(request("/sleep/1", method="HEAD") + request("/sleep/2", "Connection: close"))
    assert client.reply(head_only=True).fields["content-length"] == "7"
    assert client.reply().body == b"slept 2"
    assert client.at_end()


def test_the_proxy_relays_another_jsond(start, run):
    back = run(workloads="on")
    front = start(downstream=f"127.0.0.1:{back.settings['port']}", downstream_timeout=30_000)
    paths = ["/proxy/sleep/3000", "/json", "/proxy/json?x", "/proxy/bytes/1048576", "/proxy/none"]
    client = front.connect().send(b"".join(map(request, paths)))
    replies = [client.reply() for _ in paths]
    assert [r.body for r in replies[:4]] == [b"slept 3000", GREETING, GREETING, b"x" * 2**20]
    assert replies[2].fields["content-type"] == "application/json"
    assert replies[4].status == 404


def test_a_link_is_reused_and_a_slow_call_blocks_nobody(start, downstream):
    server = start(downstream=downstream.address, downstream_timeout=60_000)
    slow = server.connect().send(request("/proxy/slow?a=1"))
    slow_link = downstream.accept()
    assert read_target(slow_link) == b"/slow?a=1"

    quick = server.connect().send(request("/proxy/quick") * 3)
    link = downstream.accept()
    for _ in range(3):
        assert read_target(link) == b"/quick"
        link.send(OK[:20]).send(OK[20:])
        assert quick.reply().body == b"ok"
    slow_link.send(OK)
    assert slow.reply().body == b"ok"


def test_a_link_that_closes_as_it_is_reused_is_retried_once(start, downstream):
    client = start(downstream=downstream.address, downstream_timeout=60_000).connect()
    client.send(request("/proxy/a") + request("/proxy/b"))
    link = downstream.accept()
    assert read_target(link) == b"/a"
    assert read_target(link.send(OK)) == b"/b"
    link.close()
    with contextlib.closing(downstream.accept()) as second:
        assert read_target(second) == b"/b"
    assert [client.reply().status, client.reply().status] == [200, 502]


def test_a_dead_downstream_gives_502(start):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        client = start(downstream=address, downstream_timeout=60_000).connect()
        assert [client.get("/proxy/json").status for _ in range(3)] == [502] * 3
        assert client.get().status == 200


def test_a_broken_response_gives_502(start, downstream):
    client = start(downstream=downstream.address, downstream_timeout=60_000).connect()
    for response in [
        b"",
        b"nonsense\r\n",
        OK[:-1],
        b"HTTP/1.1 200 OK\r\n\r\nno length",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Length: 0\r\n\r\n",
    ]:
        client.send(request("/proxy/json"))
        with contextlib.closing(downstream.accept()) as link:
            read_target(link)
            link.send(response)
        assert client.reply().status == 502, response


def test_a_silent_downstream_gives_504_and_loses_its_link(start, downstream):
    server = start(downstream=downstream.address, downstream_timeout=50)
    clients = [server.connect().send(request("/proxy/json") * 2) for _ in range(3)]
    assert [client.reply().status for client in clients * 2] == [504] * 6
    assert downstream.accept().stream.read().count(b"GET") <= 1


def test_a_client_may_leave_during_a_call(start, downstream):
    server = start(downstream=downstream.address, downstream_timeout=60_000)
    before = server.descriptors()
    client = server.connect().send(request("/proxy/json"))
    with contextlib.closing(downstream.accept()) as link:
        read_target(link)
        reset(client)
        link.send(OK)
    eventually(lambda: server.descriptors() == before)
