"""The library that spares wrk its calls to epoll_ctl, in the real wrk."""

import re
import socket
import socketserver
import subprocess
import threading
import time
from pathlib import Path

import pytest

from rpslab.measure.load import preloading

REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    built = tmp_path_factory.mktemp("thrift") / "thrift.so"
    source = Path(preloading.__file__).with_name("thrift.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", built], check=True)
    return built


@pytest.fixture
def load(library, tmp_path):
    """Returns wrk's count of replies, what it printed, and its calls to epoll_ctl."""

    def run(body_bytes=0, replies_each=10**9):
        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                for left in reversed(range(replies_each)):
                    while self.rfile.readline().strip():
                        pass
                    time.sleep(0.02 * bool(body_bytes))  # so that wrk's socket fills
                    if self.rfile.read(body_bytes) != b"x" * body_bytes or self.server.ended:
                        return
                    # Corked, the last reply and the FIN arrive as one packet.
                    self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, not left)
                    self.wfile.write(REPLY)

        class Server(socketserver.ThreadingTCPServer):
            ended, request_queue_size = False, 64

            def handle_error(self, *_):
                """wrk resets its connections when it ends."""

        lua, calls = tmp_path / "body.lua", tmp_path / "calls"
        lua.write_text(f"wrk.body = {body_bytes} > 0 and ('x'):rep({body_bytes}) or nil")
        traced = ["strace", "-f", "-e", "epoll_ctl", "-o", calls, "-E", f"LD_PRELOAD={library}"]
        with Server(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever).start()
            url = f"http://127.0.0.1:{server.server_address[1]}/"
            wrk = ["wrk", "-t2", "-c4", "-d2s", "-s", lua, url]
            said = subprocess.run([*traced, *wrk], capture_output=True, text=True).stdout
            server.ended = True
            server.shutdown()
        replies = int(re.search(r"(\d+) requests in", said)[1])
        return replies, said, calls.read_text().count("epoll_ctl(")

    return run


def test_only_a_connections_first_request_asks_the_kernel(load):
    replies, said, calls = load()
    assert replies > 100
    assert "errors" not in said
    assert calls <= 4 * 4


def test_a_body_that_the_socket_cannot_hold_is_still_sent_whole(load):
    replies, said, calls = load(body_bytes=8_000_000)
    assert replies > 2 * 4
    assert "errors" not in said
    assert calls > 4 * 4


def test_the_threads_can_take_over_each_others_descriptors(load):
    replies, said, _ = load(replies_each=3)
    closed = int(re.search(r"connect 0, read (\d+), write 0, timeout 0", said)[1])
    assert replies > 100
    assert replies == pytest.approx(3 * closed, abs=4 * 3)


def test_the_table_of_descriptors_is_grown_before_the_load_begins(library):
    script = f"ulimit -n 1024; LD_PRELOAD={library} grep FDSize /proc/self/status"
    assert subprocess.check_output(script, shell=True).split() == [b"FDSize:", b"1024"]
