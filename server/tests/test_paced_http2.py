"""paced's HTTP/2, compressed replies and --show, under the sanitizers, against nginx and h2load."""

# ruff: noqa: F401, F811 (the fixtures are imported)

import gzip
import json
import re
import socket
import subprocess
import time
import zlib

import pytest

from jsond_harness import PATIENCE, request
from test_paced import OK, build_paced, call, paced, program, record, says, serve

CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    log_format seen '$server_protocol|$request_method|$host|$uri|$http_x_a|$status|'
        '$body_bytes_sent|$ssl_server_name|$connection';
    access_log seen.log seen;
    client_max_body_size 0; keepalive_requests 20; http2_max_concurrent_streams 4;
    gzip on; gzip_types *;
    server {{
        listen 127.0.0.1:{plain} http2;
        listen 127.0.0.1:{tls} http2 ssl;
        ssl_certificate cert.pem; ssl_certificate_key key.pem;
        root .;
        location /put {{ dav_methods PUT; }}
        location /drop {{ return 444; }}
        location /old {{ return 301 https://a.test/new; }}
    }}
}}
"""
PAGE = b"0123456789" * 30_000 + b"welcome"
BURST = "--burst --connections"


@pytest.fixture
def ports():
    """Two that stay bound, so that no other test is given them before nginx listens there."""
    with socket.socket() as plain, socket.socket() as tls:
        for held in (plain, tls):
            held.bind(("127.0.0.1", 0))
            held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        yield plain.getsockname()[1], tls.getsockname()[1]


class Nginx:
    def __init__(self, folder, plain, tls):
        self.folder, self.plain, self.tls = folder, plain, tls

    def seen(self, count):
        """Its log's lines, once it has written this many."""
        give_up = time.monotonic() + PATIENCE
        while len(lines := (self.folder / "seen.log").read_text().splitlines()) < count:
            assert time.monotonic() < give_up
            time.sleep(0.01)
        return [line.split("|") for line in lines]


@pytest.fixture
def nginx(tmp_path, ports):
    server = Nginx(tmp_path, *ports)
    (tmp_path / "nginx.conf").write_text(CONFIG.format(**vars(server)))
    (tmp_path / "page").write_bytes(PAGE)
    (tmp_path / "small").write_bytes(b"hello")
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a"
    certify += " -keyout key.pem -out cert.pem"
    subprocess.run(certify.split(), cwd=tmp_path, check=True, capture_output=True)
    command = ["/usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        while not (tmp_path / "nginx.pid").exists():
            assert process.poll() is None
            time.sleep(0.01)
        yield server
        process.kill()


def shown(program, port, flags, stdin):
    result = call(program, f"--port {port} --show --timeout {PATIENCE} {flags}", stdin)
    assert (result.returncode, result.stderr) == (0, b"")
    return json.loads(result.stdout.decode().removeprefix("rpslab: "))


@pytest.mark.parametrize("tls", ["", "--tls"])
@pytest.mark.parametrize(
    "load", ["", "--streams 30", "--rate 200", "--pause-ms 5", "--close", "--burst"]
)
def test_it_counts_what_nginx_counts_though_connections_are_retired(paced, nginx, tls, load):
    flags = f"--h2 {tls} {load} --connections 3 --seconds 0.3"
    stdin = record(request("/small"), expect=b"hello")
    figures = paced(nginx.tls if tls else nginx.plain, flags, stdin)
    assert figures["requests"] > 0
    assert figures["errors"] == {}
    seen = nginx.seen(figures["all_requests"])
    assert len(seen) == figures["all_requests"]
    assert {(line[0], line[7]) for line in seen} == {("HTTP/2.0", "test" if tls else "-")}
    if load in ("--close", "--burst"):
        assert len({line[-1] for line in seen}) == len(seen)


def test_nginx_sees_the_same_request_from_h2load(paced, nginx):
    figures = paced(nginx.plain, f"--h2 {BURST} 1", record(request("/page", "X-A: b")))
    url = f"http://127.0.0.1:{nginx.plain}/page"
    command = ["h2load", "-n", "1", "-H", "x-a: b", "-H", ":authority: test", url]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    ours, theirs = nginx.seen(2)
    assert ours[:-1] == theirs[:-1]
    total = int(re.search(r"\((\d+)\) total", said)[1])
    assert figures["bytes"] == pytest.approx(total, abs=500)


@pytest.mark.parametrize("tls", ["", "--tls"])
def test_an_upload_arrives_whole(paced, nginx, tls):
    put = request("/put", "Content-Length: 9000000", method="PUT")
    flags = f"--h2 {tls} {BURST} 1 --expect-status 201"
    figures = paced(nginx.tls if tls else nginx.plain, flags, record(put, upload=9_000_000))
    assert figures["requests"] == 1
    assert (nginx.folder / "put").read_bytes() == b"x" * 9_000_000


@pytest.mark.parametrize(
    ("path", "text", "errors"),
    [
        ("/page", b"welcome", {}),
        ("/page", b"goodbye", {"body": 2}),
        ("/missing", b"", {"status": 2}),
        ("/drop", b"", {"read": 2}),
    ],
)
@pytest.mark.parametrize("header", ["X-A: b", "Accept-Encoding: gzip"])
def test_every_reply_is_checked(paced, nginx, path, text, errors, header):
    figures = paced(nginx.plain, f"--h2 {BURST} 2", record(request(path, header), expect=text))
    assert figures["errors"] == errors
    if path == "/page":
        assert (figures["bytes"] < len(PAGE)) == ("gzip" in header)


def test_its_windows_hold_more_than_a_long_fast_path(paced, serve):
    windows = []

    def answer(connection, head):
        if head.startswith(b"PRI"):
            return False
        with connection.makefile("rb") as frames:
            settings, update = frames.read(9 + 12), frames.read(9 + 4)
        assert (settings[-6:-4], update[3]) == (b"\0\4", 8)
        windows.extend(int.from_bytes(frame[-4:]) for frame in (settings, update))
        return True

    assert paced(serve(answer), f"--h2 {BURST} 1")["errors"] == {"read": 1}
    assert min(windows) > 10 * 0.2 * 500e6 / 8


def test_http1_does_not_pass_for_http2(paced, serve):
    assert paced(serve(says(OK, close=True)), f"--h2 {BURST} 1")["errors"] == {"read": 1}


def packed_reply(encoding, body):
    head = f"HTTP/1.1 200 OK\r\nContent-Encoding: {encoding}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


@pytest.mark.parametrize(
    ("encoding", "body", "errors"),
    [
        ("GZIP", gzip.compress(PAGE), {}),
        ("deflate", zlib.compress(PAGE), {}),
        ("deflate", zlib.compress(PAGE, wbits=-15), {}),
        ("gzip", gzip.compress(PAGE[:-1]), {"body": 1}),
        ("gzip", b"\x1f welcome", {"body": 1}),
    ],
    ids=["gzip", "zlib", "raw", "other text", "corrupt"],
)
def test_it_looks_inside_a_compressed_body(paced, serve, encoding, body, errors):
    port = serve(says(packed_reply(encoding, body)))
    assert paced(port, f"{BURST} 1", record(expect=b"welcome"))["errors"] == errors


def test_show_prints_one_reply(program, nginx):
    moved = shown(program, nginx.plain, "--h2", record(request("/old")))
    assert (moved["status"], moved["location"]) == (301, "https://a.test/new")
    asked = record(request("/page", "Accept-Encoding: gzip"), expect=b"welcome")
    page = shown(program, nginx.tls, "--tls", asked)
    assert (page["error"], page["encoding"], page["has_text"]) == ("", "gzip", True)
    assert page["body"].encode() == PAGE[:65536]


def test_a_build_without_a_library_names_its_package(tmp_path, serve):
    without = ["PACED_HTTP2=-DNO_HTTP2", "PACED_ZLIB=-DNO_ZLIB", "PACED_FLAGS=-Werror"]
    plain = build_paced(tmp_path, *without)
    flags = f"--port {serve(says(packed_reply('gzip', gzip.compress(PAGE))))} {BURST} 1"
    assert call(plain, flags, record()).returncode == 0
    assert b"install zlib1g-dev" in call(plain, flags, record(expect=b"welcome")).stderr
    assert b"install libnghttp2-dev" in call(plain, f"{flags} --h2", record()).stderr
