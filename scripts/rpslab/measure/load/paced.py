"""paced (server/paced): clients that hold a rate, pause, burst, upload, or speak HTTP/2."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rpslab.errors import LabError
from rpslab.measure.hosts.host import Host, quote, tail
from rpslab.measure.load.clients import ClientCommand, run_on_clients, shared_out
from rpslab.measure.load.generator import Generator, RawTrial, Send
from rpslab.measure.load.preloading import preloading
from rpslab.measure.load.replies import (
    Reply,
    checked_replies,
    each_request,
    text_of_every_reply,
    text_sought,
)
from rpslab.measure.load.wrk_scripts import HEADERS
from rpslab.measure.servers.building import build
from rpslab.measure.targets.base import Endpoint, Testbed
from rpslab.measure.trials.arms import LiveArm
from rpslab.model.traffic import PROTOCOLS, Traffic
from rpslab.root import lab_root
from rpslab.store.measurements import MARKER

TIMEOUT_SECONDS = 5
_ASKING_SECONDS = 10
# connect() returns before the server accepts. In a short trial, that wait would be the p99.
_ACCEPTING_SECONDS = 0.05
_UNDOES = ("gzip", "x-gzip", "deflate")
_NO_REPLY = {
    "connect": "it could not connect",
    "write": "the connection broke while the request was being sent",
    "read": "the connection or the stream ended with no whole {} reply",
    "timeout": f"no whole {{}} reply in {_ASKING_SECONDS} s",
}


def _record(weight: float, one: Traffic, text: str) -> bytes:
    """One request, in the form that docs/paced.md gives."""
    upload = round(one.upload_kb * 1000)
    body = b"" if upload else one.body.encode()
    headers = {name.title(): value for name, value in (HEADERS | one.headers).items()}
    if not one.keep_alive:
        headers["Connection"] = "close"
    if upload or body or one.method in ("POST", "PUT", "PATCH"):
        headers["Content-Length"] = str(upload + len(body))
    lines = [f"{one.method} {one.path} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items())]
    request, expected = "\r\n".join([*lines, "", ""]).encode() + body, text.encode()
    return f"{weight:g} {len(request)} {upload} {len(expected)}\n".encode() + request + expected


def _settling_seconds(traffic: Traffic) -> float:
    """With pauses, each connection's first request is left out: no pause came before it."""
    return _ACCEPTING_SECONDS if traffic.rate else traffic.pause_ms / 1000


def _at_full_load(traffic: Traffic) -> bool:
    return not (traffic.is_paced or traffic.has_path or traffic.upload_kb)


class Paced(Generator):
    program = "paced"
    speaks_http2 = True

    def __init__(self) -> None:
        self._built: dict[Host, str] = {}

    @staticmethod
    def suits(traffic: Traffic) -> bool:
        new_tls = traffic.scheme == "https" and not traffic.keep_alive  # wrk would resume sessions
        # wrk leaves out a reply that takes over 2 s, which is common on a bad path.
        far = traffic.has_path and traffic.pipeline == 1
        # Nor can it look for a text in a compressed one.
        packed = (
            traffic.header("Accept-Encoding") and text_sought(traffic) and traffic.pipeline == 1
        )
        h2 = traffic.protocol == "h2"
        return bool(traffic.is_paced or traffic.upload_kb or new_tls or far or packed or h2)

    @staticmethod
    def can_pause(traffic: Traffic) -> bool:
        return _at_full_load(traffic)

    def spare_seconds(self, traffic: Traffic) -> float:
        if traffic.burst:
            return 2 - traffic.duration  # it lasts until the last reply
        last_replies = TIMEOUT_SECONDS / 2 if traffic.loss_percent or traffic.mtu else 0
        return _settling_seconds(traffic) + last_replies + traffic.delay_ms / 100

    def install(self, bed: Testbed, report: Callable[[str], None] = print) -> None:
        sources = lab_root() / "server"
        files = [sources / "Makefile", *sources.glob("paced/*"), *sources.glob("src/base/*")]
        for host in {client.host.machine for client in bed.clients} - self._built.keys():
            # The digest of a build covers its script, so a new library means a new build.
            found = host.execute("cd /usr/include && ls openssl/ssl.h nghttp2/nghttp2.h zlib.h")
            make = f"make BUILD=build build/paced # with {found.output.split()}"
            folder = build(host, host.unprivileged, self.program, sources, files, make)
            self._built[host] = f"{folder}/build/paced"
        if bed.can.on_this_machine:
            for client in bed.clients:
                preloading(client, 1, local=False)  # builds them, while no arm is up

    def _command(
        self,
        live: LiveArm,
        client: Endpoint,
        before: list[str],
        flags: list[tuple[str, object]],
        records: bytes,
        seconds: float,
    ) -> ClientCommand:
        """A flag whose value is false is left out, and one whose value is True is a switch."""
        traffic = live.arm.traffic
        server = [("address", live.bed.server.address), ("port", live.running.port)]
        speaking = [("tls", traffic.scheme == "https"), ("h2", traffic.protocol == "h2")]
        words = ["taskset", "-c", client.cpu_list, *before, self._built[client.host.machine]]
        for name, value in [*server, *speaking, *flags]:
            if value:
                words += [f"--{name}"] if value is True else [f"--{name}", str(value)]
        file = client.scratch("requests")
        shell = f"{' '.join(map(quote, words))} <{file}"
        return ClientCommand(client, shell, seconds, file, records)

    def _ask(self, live: LiveArm, one: Traffic) -> Reply | str:
        client, record = live.clients[0], _record(1, one, text_sought(one))
        flags: list[tuple[str, object]] = [("show", True), ("timeout", _ASKING_SECONDS)]
        outcome = self._command(live, client, [], flags, record, _ASKING_SECONDS).execute()
        if MARKER not in outcome.output:
            raise LabError(f"paced failed on {client.host.name}:\n{tail(outcome.errors)}")
        said = json.loads(outcome.output.partition(MARKER)[2])
        if why := _NO_REPLY.get(said["error"]):
            return why.format(PROTOCOLS[one.protocol])
        body = said["body"].encode("latin-1").decode(errors="replace")
        encoding = "" if said["encoding"].lower() in _UNDOES else said["encoding"]
        has_text = said["has_text"]
        return Reply(said["status"], said["bytes"], body, has_text, said["location"], encoding)

    def check(self, live: LiveArm) -> list[Reply]:
        return checked_replies(live, partial(self._ask, live))

    @contextmanager
    def ready(self, live: LiveArm, warmup: float) -> Iterator[Send]:
        traffic, replies = live.arm.traffic, self.check(live)
        text = text_of_every_reply(traffic, replies)
        records = b"".join(_record(weight, one, text) for weight, one in each_request(traffic))
        connections = traffic.burst or traffic.connections

        def command(client: Endpoint, own: int) -> ClientCommand:
            threads = min(own, len(client.cpus))
            flags = {
                "connections": own,
                "threads": threads,
                "seconds": traffic.duration,
                "warmup": max(warmup, _settling_seconds(traffic)),
                "timeout": TIMEOUT_SECONDS,
                "rate": float(traffic.rate) * own / connections,
                "pause-ms": traffic.pause_ms,
                "streams": traffic.pipeline if traffic.protocol == "h2" else 0,
                "burst": bool(traffic.burst),
                "close": not (traffic.keep_alive or traffic.burst),
                "resume-tls": traffic.scheme == "https" and traffic.resume_tls,
            }
            statuses = [("expect-status", n) for n in sorted({each.status for each in replies})]
            local = live.bed.can.on_this_machine and _at_full_load(traffic)
            before = preloading(client, own // threads, local, wrk=False)
            seconds = traffic.duration + warmup + _settling_seconds(traffic) + 2 * TIMEOUT_SECONDS
            return self._command(
                live, client, before, [*flags.items(), *statuses], records, seconds
            )

        def send(first: str) -> RawTrial:
            commands = [command(*share) for share in shared_out(live, connections)]
            return _with_handshakes(live, run_on_clients(live, self.program, commands, first))

        yield send


def _with_handshakes(live: LiveArm, raw: RawTrial) -> RawTrial:
    """As they turned out: a server may refuse to resume."""
    if live.arm.traffic.scheme == "https":
        counts = json.loads(raw.files[raw.trial.outputs[0]].rpartition(MARKER)[2])["handshakes"]
        live.in_force["TLS handshakes"] = max(counts, key=counts.__getitem__)
    return raw
