"""The load generator, under the sanitizers, against real servers on loopback."""

import collections
import contextlib
import json
import math
import os
import random
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from pathlib import Path

import pytest

from jsond_harness import GREETING, PATIENCE, SANITIZE, make, request
from rpslab.store.measurements import parse_output, percentile

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"
LAST = OK.replace(b"OK\r\n", b"OK\r\nConnection: close\r\n")
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def record(raw=None, weight=1, upload=0, expect=b""):
    raw = raw or request()
    return f"{weight} {len(raw)} {upload} {len(expect)}\n".encode() + raw + expect


def build_paced(folder, *variables):
    make(folder, *variables, folder / "paced")
    # Older sanitizer runtimes crash at random under a recent kernel's address randomisation.
    return ["setarch", os.uname().machine, "-R", folder / "paced"]


def call(program, flags, stdin):
    command = [*program, "--address", "127.0.0.1", *flags.split()]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=2 * PATIENCE)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_paced(tmp_path_factory.mktemp("paced"), f"PACED_FLAGS=-Werror {SANITIZE}")


@pytest.fixture
def paced(program):
    """Runs it, and returns its figures, with only the kinds of error that happened."""

    def send(port, flags, stdin=None):
        result = call(program, f"--port {port} --timeout {PATIENCE} {flags}", stdin or record())
        assert (result.returncode, result.stderr) == (0, b"")
        last = result.stdout.decode().splitlines()[-1]
        figures = json.loads(last.removeprefix("rpslab: "))
        figures["histogram"] = parse_output(last).histogram
        figures["errors"] = {kind: n for kind, n in figures["errors"].items() if n}
        ended = figures["requests"] + sum(figures["errors"].values())
        assert sum(figures["histogram"].values()) == ended
        return figures

    return send


class Server(socketserver.ThreadingTCPServer):
    """Calls `answer(connection, head)` for each request, and closes if that returns True."""

    request_queue_size = 128
    daemon_threads = True

    def __init__(self, answer, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.answer, self.tls, self.port = answer, tls, self.server_address[1]

    def finish_request(self, connection, _):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            if self.tls:
                connection = stack.enter_context(self.tls.wrap_socket(connection, server_side=True))
            head = b""
            while byte := connection.recv(1):
                head += byte
                if head.endswith(b"\r\n\r\n"):
                    if self.answer(connection, head):
                        return
                    head = b""


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:

        def start(answer, tls=None):
            server = stack.enter_context(Server(answer, tls))
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
            return server.port

        yield start


def says(reply, close=False):
    def answer(connection, _):
        connection.sendall(reply)
        return close

    return answer


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    pem = tmp_path_factory.mktemp("tls") / "both.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    subprocess.run([*command.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    return pem


@pytest.fixture
def tls(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context


ONCE = "--connections 1 --burst"
FOUR_IN_A_ROW = "--connections 1 --rate 400 --seconds 0.01"


def test_a_fixed_rate_sends_exactly_its_schedule_to_jsond(paced, run):
    flags = "--connections 7 --threads 2 --rate 2000 --warmup 0.1 --seconds 0.2"
    figures = paced(run().address[1], flags, record(expect=GREETING))
    assert (figures["requests"], figures["all_requests"], figures["errors"]) == (400, 600, {})
    assert (figures["duration_us"], figures["opened"]) == (200_000, 7)
    assert sum(count for _, count in figures["lateness"]) == 400
    buckets = {*range(50), *(math.floor(1.02**power + 0.5) for power in range(1000))}
    assert set(figures["histogram"]) <= buckets


def test_a_closed_loop_reads_large_replies_whole(paced, run):
    port = run(workloads="on").address[1]
    figures = paced(port, "--connections 2 --seconds 0.3", record(request("/bytes/1000000")))
    assert (figures["opened"], figures["errors"]) == (2, {})
    assert 1_000_000 < figures["bytes"] / figures["requests"] < 1_000_300
    assert "lateness" not in figures


def test_a_stall_delays_every_request_that_fell_due_in_it(paced, serve):
    stalls = [0.5]

    def answer(connection, _):
        time.sleep(stalls.pop() if stalls else 0)
        connection.sendall(OK)

    figures = paced(serve(answer), "--connections 1 --rate 200 --seconds 1")
    assert figures["requests"] == 200
    # Request k is due at 5k ms, and waits until 500 ms. A busy machine only adds to that.
    for percent, rank in [(99, 2), (90, 20), (75, 50)]:
        assert percentile(figures["histogram"], percent) >= 0.98 * (500_000 - 5000 * rank)
    assert percentile(dict(figures["lateness"]), 90) < 200_000


def test_pauses_are_staggered_and_are_not_latency(paced, serve):
    # Of four clients, the last two would start at 10 s and 15 s, and the second at 5 s.
    figures = paced(serve(says(OK)), "--connections 4 --pause-ms 20000 --seconds 0.3")
    assert (figures["requests"], figures["opened"]) == (1, 4)
    figures = paced(serve(says(OK)), "--connections 1 --pause-ms 400 --seconds 1")
    assert figures["requests"] in (2, 3)
    assert percentile(figures["histogram"], 50) < 390_000


def test_a_reply_that_comes_after_the_window_is_counted(paced, run):
    port = run(workloads="on").address[1]
    figures = paced(port, "--connections 1 --seconds 0.2", record(request("/sleep/300000")))
    assert (figures["requests"], figures["duration_us"]) == (1, 200_000)
    assert min(figures["histogram"]) >= 294_000


@pytest.mark.parametrize("backlog", [128, 1024])
def test_a_burst_overflows_a_short_accept_queue(paced, backlog):
    with socket.create_server(("127.0.0.1", 0), backlog=backlog) as never_accepts:
        figures = paced(never_accepts.getsockname()[1], "--connections 300 --burst --timeout 0.4")
    assert figures["opened"] == min(backlog + 1, 300)
    assert figures["errors"] == {"timeout": 300}


def test_a_burst_counts_the_second_that_a_dropped_syn_costs(paced):
    with Server(says(LAST, close=True)) as server:

        def serve_once_the_queue_has_overflowed():
            select.select([server], [], [], PATIENCE)
            time.sleep(0.6)
            server.serve_forever(0.01)

        threading.Thread(target=serve_once_the_queue_has_overflowed).start()
        try:
            figures = paced(server.port, "--connections 200 --burst")
        finally:
            server.shutdown()
    assert (figures["requests"], figures["opened"]) == (200, 200)
    assert percentile(figures["histogram"], 90) >= 980_000
    assert figures["duration_us"] >= 0.98 * max(figures["histogram"])


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize(("flag", "resumed"), [("", 0), ("--resume-tls", 3)])
def test_handshakes_are_as_the_server_counts_them(paced, serve, tls, version, flag, resumed):
    reused, names = [], set()
    tls.maximum_version = version
    tls.sni_callback = lambda _, name, __: names.add(name)

    def answer(connection, _):
        reused.append(connection.session_reused)
        connection.sendall(OK)

    figures = paced(serve(answer, tls), f"{FOUR_IN_A_ROW} --close --tls --tls-name a.test {flag}")
    assert figures["handshakes"] == {"full": 4 - resumed, "resumed": resumed}
    assert (figures["requests"], len(reused), sum(reused), names) == (4, 4, resumed, {"a.test"})


@pytest.mark.parametrize(("reply", "close"), [(OK, False), (LAST, False), (LAST, True)])
def test_new_connections_do_not_use_up_the_clients_ports(paced, serve, reply, close):
    def in_time_wait():
        rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
        return {row[1] for row in rows if row[2:4] == [f"0100007F:{port:04X}", "06"]}

    port = serve(says(reply, close))
    before = in_time_wait()
    assert paced(port, f"{FOUR_IN_A_ROW} --close")["opened"] == 4
    time.sleep(0.05)  # for the server's side to close
    assert in_time_wait() <= before


@pytest.mark.parametrize("secure", [False, True])
def test_an_upload_arrives_whole_and_a_long_reply_is_searched(paced, serve, tls, secure):
    size = 5_000_000

    def echo(connection, _):
        with connection.makefile("rb") as stream:
            body = stream.read(size) + b"end"
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    upload = record(
        request("/", f"Content-Length: {size}", method="PUT"), upload=size, expect=b"xxend"
    )
    port = serve(echo, tls if secure else None)
    figures = paced(port, FOUR_IN_A_ROW + (" --tls" if secure else ""), upload)
    assert (figures["requests"], figures["opened"], figures["bytes"] // size) == (4, 1, 4)


@pytest.mark.parametrize("weights", [(3, 1), (0.75, 0.25)])
def test_requests_follow_their_weights_in_the_same_order_each_time(paced, serve, weights):
    paths = []

    def answer(connection, head):
        paths.append(head.split()[1])
        connection.sendall(OK)

    mix = record(request("/a"), weights[0]) + record(request("/b"), weights[1])
    for _ in range(2):
        paced(serve(answer), "--connections 1 --rate 20000 --seconds 0.01", mix)
    assert paths[:200] == paths[200:]
    slack = 0 if weights == (3, 1) else 20
    assert collections.Counter(paths[:200])[b"/a"] == pytest.approx(150, abs=slack)


@pytest.mark.parametrize(
    ("reply", "close", "opened"),
    [
        (OK, False, 1),
        (OK, True, 4),
        (LAST, True, 4),
        (b"HTTP/1.0 200 OK\n\nhello", True, 4),
        (b"HTTP/1.1 103 Early\r\nLink: " + b"x" * 300 + b"\r\n\r\n" + OK, False, 1),
        (CHUNKED + b"4;a=b\r\nhehe\r\nA\r\nllo, world\r\n0\r\nSum: 1\r\n\r\n", False, 1),
    ],
    ids=["length", "closed-when-idle", "said-close", "until-close", "interim", "chunked"],
)
@pytest.mark.parametrize("piece", [1, 1000])
def test_each_framing_is_read_in_any_pieces(paced, serve, reply, close, opened, piece):
    def answer(connection, _):
        for start in range(0, len(reply), piece):
            connection.sendall(reply[start : start + piece])
            time.sleep(0)
        return close

    figures = paced(serve(answer), FOUR_IN_A_ROW, record(expect=b"hello"))
    assert (figures["requests"], figures["opened"], figures["errors"]) == (4, opened, {})


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 204), ("GET", 304)])
def test_replies_without_a_body(paced, serve, method, status):
    port = serve(says(b"HTTP/1.1 %d X\r\nContent-Length: 9\r\n\r\n" % status))
    flags = f"{FOUR_IN_A_ROW} --expect-status 201 --expect-status {status}"
    figures = paced(port, flags, record(request(method=method)))
    assert (figures["requests"], figures["opened"]) == (4, 1)


@pytest.mark.parametrize(
    ("kind", "reply", "stdin"),
    [
        ("read", b"", None),
        ("read", OK[:-1], None),
        ("read", b"SSH-2.0\r\n", None),
        ("read", OK.replace(b"5", b"-5"), None),
        ("read", OK.replace(b"5", b"9" * 40), None),
        ("read", CHUNKED + b"zz\r\n", None),
        ("status", OK.replace(b"200", b"503"), None),
        ("body", OK, record(expect=b"Content-Length")),
        ("write", b"", record(upload=10**10)),
    ],
)
def test_a_failure_is_counted_by_kind_and_costs_the_timeout(paced, serve, kind, reply, stdin):
    figures = paced(serve(says(reply, close=True)), FOUR_IN_A_ROW, stdin)
    assert (figures["requests"], figures["errors"]) == (0, {kind: 4})
    assert min(figures["histogram"]) == pytest.approx(PATIENCE * 1e6, rel=0.02)


def test_a_refused_connection_and_a_failed_handshake(paced, serve, tls):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        assert paced(not_listening.getsockname()[1], FOUR_IN_A_ROW)["errors"] == {"connect": 4}
    tls.sni_callback = lambda *_: ssl.ALERT_DESCRIPTION_ACCESS_DENIED
    assert paced(serve(says(OK), tls), f"{FOUR_IN_A_ROW} --tls")["errors"] == {"connect": 4}


def test_unanswered_and_queued_requests_count_at_the_time_waited(paced, serve):
    figures = paced(serve(says(b"")), "--connections 2 --rate 100 --seconds 0.2 --timeout 0.1")
    assert figures["errors"] == {"timeout": 20}
    assert max(figures["histogram"]) >= 294_000


def test_an_endless_reply_from_the_warm_up_is_a_timeout(paced, serve):
    def answer(connection, _):
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            connection.sendall(bytes(1 << 20))

    figures = paced(serve(answer), "--connections 1 --warmup 0.1 --seconds 0.1 --timeout 0.1")
    assert figures["errors"] == {"timeout": 1}


def test_mangled_replies_do_not_crash_it(paced, serve):
    chance = random.Random(1)

    def answer(connection, _):
        reply = bytearray(chance.choice([OK, LAST, CHUNKED + b"5\r\nhello\r\n0\r\n\r\n"]))
        for _ in range(chance.randrange(4)):
            at = chance.randrange(len(reply))
            reply[at : at + 1] = chance.randbytes(1) * chance.choice([0, 1, 300])
        connection.sendall(reply)
        return True

    flags = "--connections 4 --close --rate 50000 --seconds 0.01"
    figures = paced(serve(answer), flags, record(expect=b"hello"))
    assert sum(figures["histogram"].values()) == 500
    assert figures["requests"] > 0
    assert {"read", "body"} <= set(figures["errors"])


@pytest.mark.parametrize(
    ("flags", "stdin", "message"),
    [
        ("--connections 1", b"", "--seconds are all needed"),
        ("--connections 25001", b"", "from 1 to 25000"),
        ("--seconds nan", b"", "--seconds is 'nan'"),
        ("--seconds", b"", "needs a value"),
        ("--fast", b"", "no flag '--fast'"),
        (f"{ONCE} --address localhost", b"", "numeric"),
        (f"{ONCE} --rate 5", b"", "only one of"),
        (f"{ONCE} --resume-tls", b"", "need --tls"),
        (ONCE, b"", "no requests"),
        (ONCE, request(), "four numbers"),
        (ONCE, record(weight=0), "above 0"),
        (ONCE, record() + record()[:-1], "request 2 on stdin is shorter"),
    ],
)
def test_bad_input_gets_one_clear_line(program, serve, flags, stdin, message):
    result = call(program, f"--port {serve(says(OK))} {flags}", stdin)
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (2, b"", 1)
    assert message in result.stderr.decode()


def test_a_build_without_openssl_works_but_refuses_tls(tmp_path, serve):
    plain = build_paced(tmp_path, "PACED_TLS=-DNO_TLS", "PACED_FLAGS=-Werror")
    flags = f"--port {serve(says(OK))} {ONCE}"
    assert parse_output(call(plain, flags, record()).stdout.decode()).requests == 1
    result = call(plain, f"{flags} --tls", record())
    assert result.returncode == 2
    assert b"install libssl-dev" in result.stderr
