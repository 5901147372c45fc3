"""paced (server/paced): clients that hold a rate, pause, burst, upload, or come from far away."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rpslab.measure.hosts.host import Host, quote
from rpslab.measure.load.clients import ClientCommand, run_on_clients, shared_out
from rpslab.measure.load.generator import Generator, RawTrial, Send
from rpslab.measure.load.replies import Reply, each_request, text_of_every_reply
from rpslab.measure.load.wrk import Wrk
from rpslab.measure.load.wrk_scripts import HEADERS
from rpslab.measure.servers.building import build
from rpslab.measure.targets.base import Endpoint, Testbed
from rpslab.measure.trials.arms import LiveArm
from rpslab.model.traffic import Traffic
from rpslab.root import lab_root
from rpslab.store.measurements import MARKER

TIMEOUT_SECONDS = 5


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
    return traffic.pause_ms / 1000


class Paced(Generator):
    program = "paced"

    def __init__(self) -> None:
        self._built: dict[Host, str] = {}

    @staticmethod
    def suits(traffic: Traffic) -> bool:
        new_tls = traffic.scheme == "https" and not traffic.keep_alive  # wrk would resume sessions
        # wrk leaves out a reply that takes over 2 s, which is common on a bad path.
        far = traffic.has_path and traffic.pipeline == 1
        return bool(traffic.is_paced or traffic.upload_kb or new_tls or far)

    def spare_seconds(self, traffic: Traffic) -> float:
        if traffic.burst:
            return 2 - traffic.duration  # it lasts until the last reply
        last_replies = TIMEOUT_SECONDS / 2 if traffic.loss_percent or traffic.mtu else 0
        return _settling_seconds(traffic) + last_replies + traffic.delay_ms / 100

    def install(self, bed: Testbed, report: Callable[[str], None] = print) -> None:
        Wrk().install(bed, report)
        sources = lab_root() / "server"
        files = [sources / "Makefile", *sources.glob("paced/*"), *sources.glob("src/base/*")]
        for host in {client.host.machine for client in bed.clients} - self._built.keys():
            # The digest of a build covers its script, so new headers for TLS mean a new build.
            tls = host.succeeds("test -e /usr/include/openssl/ssl.h")
            make = f"make BUILD=build build/paced # TLS: {tls}"
            folder = build(host, host.unprivileged, self.program, sources, files, make)
            self._built[host] = f"{folder}/build/paced"

    def check(self, live: LiveArm) -> list[Reply]:
        """paced only counts wrong replies. wrk can show one."""
        return Wrk().check(live)

    @contextmanager
    def ready(self, live: LiveArm, warmup: float) -> Iterator[Send]:
        traffic, replies = live.arm.traffic, self.check(live)
        text = text_of_every_reply(traffic, replies)
        records = b"".join(_record(weight, one, text) for weight, one in each_request(traffic))
        connections = traffic.burst or traffic.connections

        def command(client: Endpoint, own: int) -> ClientCommand:
            flags: dict[str, object] = {
                "address": live.bed.server.address,
                "port": live.running.port,
                "connections": own,
                "threads": min(own, len(client.cpus)),
                "seconds": traffic.duration,
                "warmup": max(warmup, _settling_seconds(traffic)),
                "timeout": TIMEOUT_SECONDS,
                "rate": float(traffic.rate) * own / connections,
                "pause-ms": traffic.pause_ms,
            }
            tls = traffic.scheme == "https"
            switches = {
                "burst": traffic.burst,
                "close": not (traffic.keep_alive or traffic.burst),
                "tls": tls,
                "resume-tls": tls and traffic.resume_tls,
            }
            words = ["taskset", "-c", client.cpu_list, self._built[client.host.machine]]
            words += [
                str(w) for name, value in flags.items() if value for w in (f"--{name}", value)
            ]
            words += [f"--{name}" for name, wanted in switches.items() if wanted]
            for status in sorted({reply.status for reply in replies}):
                words += ["--expect-status", str(status)]
            file = client.scratch("requests")
            seconds = traffic.duration + warmup + _settling_seconds(traffic) + 2 * TIMEOUT_SECONDS
            shell = f"{' '.join(map(quote, words))} <{file}"
            return ClientCommand(client, shell, seconds, file, records)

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
