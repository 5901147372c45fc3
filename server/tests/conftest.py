import contextlib
import functools
import os
import socket
import subprocess

import pytest

from jsond_harness import ARM_CC, BUILDS, ON_ARM, PATIENCE, Client, Server, make, need

EVERYWHERE = ["asan-epoll", "asan-io_uring", ON_ARM]
GIVEN_PORT = os.environ.get("JSOND_PORT")  # of a jsond on loopback, for `client` to use instead


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Returns the command that runs the named build, which is made on first use."""

    @functools.cache
    def command(name):
        if name == "arm":
            need(ARM_CC, "qemu-aarch64")
        program = str(make(tmp_path_factory.mktemp(name), *BUILDS[name]))
        return ["qemu-aarch64", program] if name == "arm" else [program]

    return command


@pytest.fixture(scope="session")
def need_backend(build):
    @functools.cache
    def io_uring_obstacle():
        # The bad address ends it just after the back end has been chosen.
        result = subprocess.run([*build("release"), "--bind", "?"], capture_output=True, text=True)
        return result.stderr.partition("not io_uring: ")[2].partition("\n")[0]

    def check(backend):
        if backend == "io_uring" and io_uring_obstacle():
            pytest.skip(f"no io_uring: {io_uring_obstacle()}")

    return check


@pytest.fixture
def run(build, need_backend):
    """Starts a build (by name, or a command) with flags, and stops it after the test."""
    with contextlib.ExitStack() as stack:

        def start(which="release", under=(), **flags):
            need_backend(flags.get("backend"))
            server = Server([*under, *(build(which) if isinstance(which, str) else which)], **flags)
            stack.callback(server.stop)
            return server

        yield start


@pytest.fixture(params=["epoll", "io_uring"])
def backend(request):
    return request.param


@pytest.fixture(params=EVERYWHERE)
def start(request, run):
    """Like `run`, once for each sanitized back end and once for Arm."""
    which, backend = request.param.split("-")
    return functools.partial(run, which, backend=backend)


@pytest.fixture(scope="module", params=["given"] if GIVEN_PORT else EVERYWHERE)
def shared_address(request, build, need_backend):
    if GIVEN_PORT:
        yield "127.0.0.1", int(GIVEN_PORT)
        return
    which, backend = request.param.split("-")
    need_backend(backend)
    server = Server(build(which), backend=backend)
    yield server.address
    server.stop()


@pytest.fixture
def client(shared_address):
    connected = socket.create_connection(shared_address, PATIENCE)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with contextlib.closing(Client(connected)) as opened:
        yield opened
