"""Requests at a fixed rate, by oha: ordinary ones beside a slow 1%, on one or more tiers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Literal

from rpslab.chapters.round import Layout, Setting
from rpslab.errors import LabError
from rpslab.measure.hosts.host import quote, tail
from rpslab.measure.hosts.process import Process
from rpslab.measure.load.generator import Generator, Send, Sent
from rpslab.measure.load.oha import Stream, find_or_build, read_streams
from rpslab.measure.load.wrk import Wrk
from rpslab.measure.servers.running import ALL_DESCRIPTORS, RunningServer
from rpslab.measure.servers.starting import start_server
from rpslab.measure.targets.base import Endpoint, Testbed
from rpslab.measure.trials.arms import LiveArm
from rpslab.threads import together

SLOW_SHARE = 0.01


class FixedRate(Generator):
    program = "oha"
    judged_by: Literal["rate", "p99"] = "p99"
    spare_seconds = 0.5

    def install(self, bed: Testbed) -> None:
        self.paths = {s.host.machine.name: find_or_build(s.host) for s in bed.clients}

    def stream(self, endpoint: Endpoint, url: str, rate: float, seconds: float) -> Stream:
        return Stream(endpoint, self.paths[endpoint.host.machine.name], url, rate, seconds)

    def slow_stream(self, arm: LiveArm, url: str, traffic: Layout, seconds: float) -> Stream:
        rate = traffic.rate / traffic.servers * SLOW_SHARE
        return self.stream(arm.clients[0], f"{url}/sleep/{traffic.slow_ms * 1000}", rate, seconds)

    @contextmanager
    def ready(self, arms: Sequence[LiveArm], warmup: float, drain: bool) -> Iterator[Send]:
        (arm,) = arms
        if not (traffic := arm.spec.point.traffic):
            raise LabError(f'The point {arm.spec.name} needs "traffic", to say at what rate.')
        with arm.bed.server.host.journal.scope():
            yield partial(self._send, arm, traffic, _start_tiers(arm, traffic))

    def _send(self, arm: LiveArm, traffic: Layout, tiers: list[list[RunningServer]]) -> list[Sent]:
        urls = [server.url + "/proxy" * (traffic.tiers - 1) for server in tiers[-1]]
        endpoints = [arm.clients[n % len(arm.clients)] for n in range(traffic.clients)]
        each, seconds = traffic.rate / len(urls) / len(endpoints), arm.spec.load.duration
        ordinary = [self.stream(s, f"{url}/json", each, seconds) for s in endpoints for url in urls]
        slow = [self.slow_stream(arm, url, traffic, seconds) for url in urls if traffic.slow_ms]
        outputs = _generate(ordinary + slow)
        for server in (server for tier in tiers for server in tier):
            server.check_alive("during a trial")
        parts = {"ordinary": outputs[: len(ordinary)], "slow": outputs[len(ordinary) :]}
        figures = {kind: read_streams(part) for kind, part in parts.items() if part}
        sent = Sent(
            [stream.command for stream in ordinary + slow],
            [figures["ordinary"].line],
            problems=[
                f"{failed} {kind} requests failed"
                for kind, counted in figures.items()
                if (failed := counted.errors["failed"])
            ],
            beside=figures["slow"].line if slow else "",
        )
        return [sent]


class WrkBesideSlow(FixedRate):
    """wrk at full speed, while oha sends only the slow requests of the point's traffic."""

    program = "wrk"
    judged_by = "rate"

    @contextmanager
    def ready(self, arms: Sequence[LiveArm], warmup: float, drain: bool) -> Iterator[Send]:
        (arm,) = arms
        if not (traffic := arm.spec.point.traffic):
            with Wrk().ready(arms, warmup, drain) as send:
                yield send
            return
        stream = self.slow_stream(arm, arm.running.url, traffic, seconds=900)
        host = stream.endpoint.host
        with host.journal.scope():
            files = stream.endpoint.scratch("oha")
            oha = Process.start(host, "oha", host.person.wrap(stream.command), files)
            with Wrk().ready(arms, max(warmup, 0.2), drain) as send:
                yield lambda: [replace(sent, beside=f"{stream.command}\n") for sent in send()]
            if oha.exit_status() is not None:
                raise LabError(f"oha stopped early on {host.name}:\n{tail(oha.log())}")


def _start_tiers(arm: LiveArm, traffic: Layout) -> list[list[RunningServer]]:
    """Back to front. The arm's own server is the first; each front one has its own back one."""
    endpoint, spec = arm.bed.server, arm.spec
    port = arm.running.port
    servers = [arm.running]
    for n in range(1, traffic.servers * traffic.tiers):
        settings = list(spec.settings)
        if n >= traffic.servers:
            behind = f"{endpoint.address}:{port + n - traffic.servers}"
            settings.append(Setting(kind="server-flag", name="downstream", value=behind))
        servers.append(start_server(spec.server, endpoint, port + n, settings))
    return [servers[n : n + traffic.servers] for n in range(0, len(servers), traffic.servers)]


def _generate(streams: Sequence[Stream]) -> list[tuple[Stream, str]]:
    """Run them all at once, from one shell on each client so that they start together."""
    by_host: dict[str, list[int]] = {}
    for n, stream in enumerate(streams):
        by_host.setdefault(stream.endpoint.host.name, []).append(n)
    jobs = [partial(_on_one_host, {n: streams[n] for n in ns}) for ns in by_host.values()]
    texts = {n: text for of_host in together(jobs) for n, text in of_host.items()}
    return [(stream, texts[n]) for n, stream in enumerate(streams)]


def _on_one_host(streams: Mapping[int, Stream]) -> dict[int, str]:
    first = next(iter(streams.values()))
    host, folder = first.endpoint.host, quote(first.endpoint.scratch("oha"))
    limit = 2 * first.seconds + 10
    lines = [f"timeout {limit:g} {g.command} > {n}.csv &" for n, g in streams.items()]
    lines += ["wait", *(f"cat {n}.csv; echo ---" for n in streams)]
    generate = host.person.wrap("\n".join(lines))
    script = f"install -d -o {host.person.uid} {folder} && cd {folder} && {generate}"
    outcome = host.execute(
        host.journal.tracked("oha", f"{ALL_DESCRIPTORS}; {script}"), timeout=limit + 60
    )
    texts = outcome.output.split("---\n")[:-1]
    if len(texts) != len(streams) or not all(texts):
        said = tail(outcome.errors) or f"  It had not finished after {limit:g} s."
        raise LabError(f"oha failed on {host.name}:\n{said}")
    return dict(zip(streams, texts, strict=True))
