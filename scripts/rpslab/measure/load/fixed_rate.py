"""Requests at a fixed rate, by oha: ordinary ones beside a slow 1%, on one or more tiers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from rpslab.errors import LabError
from rpslab.measure.hosts.host import quote, tail
from rpslab.measure.hosts.process import Process
from rpslab.measure.load.generator import Generator, RawTrial, Send
from rpslab.measure.load.oha import Stream, find_or_build, read_streams
from rpslab.measure.load.wrk import Wrk
from rpslab.measure.servers.running import ALL_DESCRIPTORS, RunningServer
from rpslab.measure.servers.starting import start_server
from rpslab.measure.targets.base import Endpoint, Testbed
from rpslab.measure.trials.arms import LiveArm
from rpslab.model.setting import Setting
from rpslab.model.traffic import Layout, Traffic
from rpslab.store.records import Trial
from rpslab.threads import together

SLOW_SHARE = 0.01


class FixedRate(Generator):
    program = "oha"

    def spare_seconds(self, traffic: Traffic) -> float:
        return 0.5

    def install(self, bed: Testbed, report: Callable[[str], None] = print) -> None:
        report("oha: finding or building it")
        self.paths = {s.host.machine.name: find_or_build(s.host) for s in bed.clients}

    def stream(self, endpoint: Endpoint, url: str, rate: float, seconds: float) -> Stream:
        return Stream(endpoint, self.paths[endpoint.host.machine.name], url, rate, seconds)

    def slow_stream(self, live: LiveArm, url: str, layout: Layout, seconds: float) -> Stream:
        rate = layout.rate / layout.servers * SLOW_SHARE
        return self.stream(live.clients[0], f"{url}/sleep/{layout.slow_ms * 1000}", rate, seconds)

    @contextmanager
    def ready(self, live: LiveArm, warmup: float) -> Iterator[Send]:
        if not (layout := live.arm.point.traffic):
            raise LabError(f'The point {live.arm.name} needs "traffic", to say at what rate.')
        with live.bed.server.host.journal.scope():
            tiers = _start_tiers(live, layout)
            yield lambda _: self._send(live, layout, tiers)

    def _send(self, live: LiveArm, layout: Layout, tiers: list[list[RunningServer]]) -> RawTrial:
        urls = [server.url + "/proxy" * (layout.tiers - 1) for server in tiers[-1]]
        endpoints = [live.clients[n % len(live.clients)] for n in range(layout.clients)]
        each, seconds = layout.rate / len(urls) / len(endpoints), live.arm.traffic.duration
        ordinary = [self.stream(s, f"{url}/json", each, seconds) for s in endpoints for url in urls]
        slow = [self.slow_stream(live, url, layout, seconds) for url in urls if layout.slow_ms]
        outputs = _generate(ordinary + slow)
        for server in (server for tier in tiers for server in tier):
            server.check_alive("during a trial")
        parts = {"ordinary": outputs[: len(ordinary)], "slow": outputs[len(ordinary) :]}
        figures = {kind: read_streams(part) for kind, part in parts.items() if part}
        trial = Trial(
            arm=live.arm.name,
            commands=[stream.command for stream in ordinary + slow],
            outputs=[".oha.txt"],
            problems=[
                f"{failed} {kind} requests failed"
                for kind, counted in figures.items()
                if (failed := counted.errors["failed"])
            ],
        )
        names = {"ordinary": ".oha.txt", "slow": ".beside.txt"}
        return RawTrial(trial, {names[kind]: each.line for kind, each in figures.items()})


class WrkBesideSlow(FixedRate):
    """wrk at full speed, while oha sends only the slow requests of the point's traffic."""

    program = "wrk"

    @contextmanager
    def ready(self, live: LiveArm, warmup: float) -> Iterator[Send]:
        if not (layout := live.arm.point.traffic):
            with Wrk().ready(live, warmup) as send:
                yield send
            return
        stream = self.slow_stream(live, live.running.url, layout, seconds=900)
        host = stream.endpoint.host
        with host.journal.scope():
            files = stream.endpoint.scratch("oha")
            oha = Process.start(host, "oha", host.person.wrap(stream.command), files)
            with Wrk().ready(live, max(warmup, 0.2)) as send:
                beside = {".beside.txt": f"{stream.command}\n"}
                yield lambda first: replace(raw := send(first), files=raw.files | beside)
            if oha.exit_status() is not None:
                raise LabError(f"oha stopped early on {host.name}:\n{tail(oha.log())}")


def _start_tiers(live: LiveArm, layout: Layout) -> list[list[RunningServer]]:
    """Back to front. The arm's own server is the first; each front one has its own back one."""
    endpoint, arm = live.bed.server, live.arm
    port = live.running.port
    servers = [live.running]
    for n in range(1, layout.servers * layout.tiers):
        settings = list(arm.settings)
        if n >= layout.servers:
            behind = f"{endpoint.address}:{port + n - layout.servers}"
            settings.append(Setting(kind="server-flag", name="downstream", value=behind))
        servers.append(start_server(arm.server, endpoint, port + n, settings))
    return [servers[n : n + layout.servers] for n in range(0, len(servers), layout.servers)]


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
