"""jsond, our own server. Its flags and build options are knobs."""

from collections.abc import Sequence
from pathlib import Path

from rpslab.measure.hosts.host import Account, Host, quote
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.building import build
from rpslab.measure.targets.base import Endpoint
from rpslab.model.setting import Setting, layered

# Stock pins its own flags, so that a new default in jsond changes no round.
STOCK_BUILD = {"OPT": "3", "MARCH": "native", "LTO": "on", "PGO": "off"}
STOCK_FLAGS = {
    "backend": "epoll",
    "workers": "all",
    "syscalls": "recv-send",
    "idle-thread": "off",
    "shared-buffer": "on",
    "coalesce": "on",
    "pin": "off",
    "steer": "off",
    "busy-poll": "0",
    "batch-wait": "0",
    "seccomp": "off",
    "recv-buffer": "65536",
    "max-events": "1024",
    "nodelay": "on",
}
_EPOLL_ONLY = {
    ("prefer-busy-poll", "on"),
    ("shared-buffer", "off"),
    ("syscalls", "read-write"),
    ("syscalls", "writev"),
}


def clash(one: Setting, other: Setting) -> bool:
    """Whether jsond refuses to start with both, though it takes each alone."""
    flags = {(each.name, each.value) for each in (one, other) if each.kind == "server-flag"}
    return ("backend", "io_uring") in flags and bool(flags & _EPOLL_ONLY)


class Jsond(Server):
    name = "jsond"
    duet = True
    announces = "jsond: listening"
    paths = {"{large}": "/bytes/262144", "{huge}": "/bytes/1048576", "{upload}": "/echo"}
    serves_paths_with = (Setting(kind="server-flag", name="workloads", value="on"),)
    stock = (
        *(Setting(kind="build-flag", name=name, value=v) for name, v in STOCK_BUILD.items()),
        *(Setting(kind="server-flag", name=name, value=v) for name, v in STOCK_FLAGS.items()),
    )

    def __init__(self, sources: Path) -> None:
        self.sources = sources
        self._built: dict[tuple[str, str], str] = {}

    def account(self, host: Host) -> Account:
        return host.unprivileged

    def obstacle(self, endpoint: Endpoint) -> str:
        if endpoint.host.has("make") and endpoint.host.has("cc"):
            return ""
        return "jsond needs make and a C compiler: install the packages make and gcc"

    @staticmethod
    def flag_value(endpoint: Endpoint, setting: Setting) -> str:
        if (setting.name, setting.value) == ("workers", "all"):
            return str(len(endpoint.cpus))
        return setting.value

    def binary(self, endpoint: Endpoint, settings: Sequence[Setting] = ()) -> str:
        chosen = [s for s in layered(self.stock, settings) if s.kind == "build-flag"]
        make = "make -j2 " + " ".join(quote(f"{s.name}={s.value}") for s in chosen)
        key = (endpoint.host.machine.name, make)
        if key not in self._built:
            tops = ["Makefile", "src/**/*", "bench/**/*", "train/*"]
            files = [path for top in tops for path in self.sources.glob(top) if path.is_file()]
            account = self.account(endpoint.host)
            self._built[key] = build(endpoint.host, account, self.name, self.sources, files, make)
        return f"{self._built[key]}/build/jsond"

    def digest(self, endpoint: Endpoint, settings: Sequence[Setting]) -> str:
        return endpoint.host.run(f"sha256sum < {quote(self.binary(endpoint, settings))}")[:16]

    def command(self, endpoint: Endpoint, port: int, settings: Sequence[Setting]) -> str:
        words = [self.binary(endpoint, settings), "--bind", endpoint.address, "--port", str(port)]
        for setting in settings:
            if setting.kind == "server-flag":
                words += [f"--{setting.name}", self.flag_value(endpoint, setting)]
        return " ".join(map(quote, words))

    def refusal(self, endpoint: Endpoint, setting: Setting) -> str:
        """Why jsond will not take this setting on this host; empty if it will."""
        if setting in self.stock:
            return ""
        if setting.kind == "build-flag":
            return "" if setting.name in STOCK_BUILD else f"jsond has only {', '.join(STOCK_BUILD)}"
        # It says why on its first line, or that it is listening. Either way that is enough.
        start = self.command(endpoint, 0, layered(self.stock, [setting]))
        log = endpoint.scratch("probe")
        said = endpoint.host.run(
            f"{self.account(endpoint.host).wrap(f'exec timeout 10 {start}')} >{log} 2>&1 & pid=$!\n"
            f"while kill -0 $pid && ! grep -q ': listening' {log}; do sleep 0.01; done\n"
            f"kill $pid; wait; cat {log}"
        )
        return "" if ": listening" in said else said.strip().removeprefix("jsond: ")
