"""wrk, the closed-loop generator: the reply check, the warm-up, and a trial or a duet."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from rpslab.chapters.round import Traffic
from rpslab.errors import LabError
from rpslab.measure.hosts.host import Job, Outcome, quote, tail
from rpslab.measure.load import wrk_scripts
from rpslab.measure.load.generator import Generator, Send, Sent
from rpslab.measure.load.preloading import preloading
from rpslab.measure.load.replies import (
    NOT_READY,
    Reply,
    handshake,
    text_of_every_reply,
    wrong_reply,
)
from rpslab.measure.load.wrk_scripts import DIVIDER, HEADERS, request_script, watched_script
from rpslab.measure.servers.running import ALL_DESCRIPTORS
from rpslab.measure.servers.starting import START_SECONDS
from rpslab.measure.targets.base import Endpoint
from rpslab.measure.trials.arms import LiveArm
from rpslab.measure.trials.counters import SNAPSHOT, allowances, cpu_use
from rpslab.measure.trials.duet import conduct, use_in
from rpslab.store.measurements import MARKER, parse_output
from rpslab.threads import in_background, together

_OPENED = "awk '/^Tcp: [0-9]/ { print $6 }' /proc/net/snmp"


class WrkClient:
    """wrk on one client host."""

    def __init__(self, endpoint: Endpoint, arm: LiveArm, connections: int) -> None:
        self.endpoint, self.arm, self.running, self.load = endpoint, arm, arm.running, arm.spec.load
        # wrk rounds the connections down to a multiple of its threads.
        self.threads = max(n for n in range(1, len(endpoint.cpus) + 1) if connections % n == 0)
        self.connections = connections
        self.prefix = preloading(endpoint, connections // self.threads, arm.bed.local)
        self.script = endpoint.scratch("wrk") + ".lua"
        self.problems: list[str] = []
        self.lua = ""  # of its trials, once `prepare` knows what a right reply is

    def _command(self, threads: int, connections: int, seconds: float, path: str = "") -> str:
        # wrk's own duration is in whole seconds, and it looks for a signal ten times in each.
        cut = ["timeout", "--foreground", "-s", "INT", f"{seconds - 0.04:.2f}"] * bool(seconds % 1)
        words = [*cut, "taskset", "-c", self.endpoint.cpu_list, *self.prefix, "wrk", "--latency"]
        words += ["-s", self.script, "-t", str(threads), "-c", str(connections)]
        words += ["-d", f"{math.ceil(seconds)}s"]
        for name, value in HEADERS.items():
            words += ["-H", f"{name}: {value}"]
        return " ".join(map(quote, [*words, self.running.url + (path or self.load.path)]))

    def _execute(self, lua: str, script: str, seconds: float, first: str = ":") -> Outcome:
        """The Lua goes in as the command's input, into a file that only wrk's account can read."""
        host = self.endpoint.host
        write = f"(umask 077; cat >{self.script}); chown {host.unprivileged.uid} {self.script}"
        whole = f"{write}; {ALL_DESCRIPTORS}; {first}; {host.unprivileged.wrap(script)}"
        return host.execute(host.journal.tracked("wrk", whole), lua.encode(), seconds + 60)

    def check_reply(self) -> list[Reply]:
        """Send each of the trial's own requests once, and look at what comes back."""
        load = self.load
        if load.scheme == "https" and "TLS" not in self.arm.in_force:
            agreed, why_not = handshake(self.endpoint, self.running.url)
            if not agreed:
                self.running.check_alive("as it started")
                raise LabError(
                    f"{self.running.server.name} made no TLS handshake ({why_not}). Check its "
                    "certificate and key, or leave out `-p scheme https` if it speaks plain HTTP."
                )
            self.arm.in_force["TLS"] = agreed
        each = [
            {"mix": [], "method": method, "path": path, "body": wrk_scripts.body_for(load, method)}
            for _, method, path in load.mix
        ]
        return [self._checked(load.model_copy(update=one)) for one in each or [{}]]

    def _checked(self, load: Traffic) -> Reply:
        asked, give_up = f"{load.method} {load.path}", time.monotonic() + START_SECONDS
        reply = self._ask(load)
        while reply.status in {*NOT_READY} - {load.expect_status} and time.monotonic() < give_up:
            self.running.check_alive("as it started")
            time.sleep(0.2)
            reply = self._ask(load)
        if fault := wrong_reply(load, reply, in_mix=bool(self.load.mix)):
            if reply.status == 400:
                self._refuse_if_tls()
            raise self.running.failure(f"answered {asked} with {fault}.")
        return reply

    def _ask(self, load: Traffic) -> Reply:
        lua = request_script(load) + wrk_scripts.PRINT_ONE_REPLY
        outcome = self._execute(lua, self._command(1, 1, 10, load.path), 10)
        if outcome.status != wrk_scripts.ONE_REPLY_STATUS:
            asked = f"{load.method} {load.path}"
            self.running.check_alive(f"on its first {asked}")
            self._refuse_if_tls()
            said = outcome.errors.strip() or "no whole HTTP reply in 10 s"
            raise self.running.failure(
                f"did not answer {asked} from {self.endpoint.host.name}: {said}."
            )
        status, size, body = outcome.errors.partition(DIVIDER)[2].split(" ", 2)
        return Reply(int(status), int(size), body)

    def _refuse_if_tls(self) -> None:
        if self.load.scheme == "http" and handshake(self.endpoint, self.running.url)[0]:
            raise LabError(f"{self.running.server.name} speaks TLS. Add `-p scheme https`.")

    def prepare(self, checked: Sequence[Reply], warmup: float) -> None:
        text = text_of_every_reply(self.load, checked)
        self.lua = watched_script(self.load, {reply.status for reply in checked}, text)
        if not warmup:
            return
        command = self._command(self.threads, self.connections, warmup)
        output = self._execute(self.lua, command, warmup).output
        if MARKER in output and (served := parse_output(output).served):
            self.problems += [f"in the warm-up, {wrong}" for wrong in served.wrong_replies]

    def held(self) -> int:
        """The process group of a trial on hold, once it is waiting for SIGCONT."""
        note = quote(f"{self.script}.pid")
        stopped = f'grep -qs "^State:.T" "/proc/$(cat {note} 2>/dev/null)/status"'
        wait = f"until {stopped}; do sleep 0.005; done; cat {note}"
        return int(self.endpoint.host.run(f"timeout 30 sh -c {quote(wait)}", doing="start wrk"))

    def trial(self, hold: bool = False) -> Sent:
        endpoint, seconds = self.endpoint, self.load.duration
        command = self._command(self.threads, self.connections, seconds)
        script = f"; echo {DIVIDER}; ".join([_OPENED, SNAPSHOT, command, SNAPSHOT, _OPENED])
        first = f"echo $$ > {quote(f'{self.script}.pid')}; kill -STOP $$" if hold else ":"
        held_back: Job = Counter if self.arm.bed.local else partial(allowances, endpoint)
        send: Job = partial(self._execute, self.lua, script, seconds, first)
        allowed, outcome, exceeded = endpoint.host.at_once([held_back, send, held_back])
        if MARKER not in outcome.output:
            self.running.check_alive("before its trial")
            raise LabError(f"wrk failed on {endpoint.host.name}:\n{tail(outcome.errors)}")
        opened, before, text, after, opened_after = outcome.output.split(f"{DIVIDER}\n")
        return Sent(
            [command],
            [text],
            [cpu_use(before, after, endpoint.cpus)],
            problems=self.problems,
            opened=int(opened_after) - int(opened),
            held_back=exceeded - allowed,
        )


def wrk_clients(arm: LiveArm) -> list[WrkClient]:
    """One for each client host, with the connections shared out."""
    endpoints = arm.clients[: arm.spec.load.connections]
    each, extra = divmod(arm.spec.load.connections, len(endpoints))
    return [WrkClient(endpoint, arm, each + (n < extra)) for n, endpoint in enumerate(endpoints)]


def _alone(clients: Sequence[WrkClient]) -> list[Sent]:
    parts = together([client.trial for client in clients])
    whole = Sent(
        [part.commands[0] for part in parts],
        [part.outputs[0] for part in parts],
        [part.client_cpu[0] for part in parts],
        problems=[problem for part in parts for problem in part.problems],
        opened=sum(part.opened or 0 for part in parts),
        held_back=sum((part.held_back for part in parts), Counter()),
    )
    return [whole]


def _duet(clients: Sequence[WrkClient], drain: bool) -> list[Sent]:
    """There is one client for each arm."""
    trials = [in_background(partial(client.trial, hold=True)) for client in clients]
    held = [(client.held(), client.running) for client in clients]
    endpoint = clients[0].endpoint
    turns = conduct(endpoint, held, clients[0].load.duration, drain)
    return [
        replace(trial.result(), client_cpu=[use_in(own, endpoint)], turns=own)
        for trial, own in zip(trials, turns, strict=True)
    ]


def _mean_size(load: Traffic, replies: Sequence[Reply]) -> float:
    weights = [weight for weight, _, _ in load.mix] or [1]
    return round(sum(w * r.size for w, r in zip(weights, replies, strict=True)) / sum(weights), 1)


class Wrk(Generator):
    program = "wrk"

    @contextmanager
    def ready(self, arms: Sequence[LiveArm], warmup: float, drain: bool) -> Iterator[Send]:
        by_arm = list(map(wrk_clients, arms))
        clients = [client for of_arm in by_arm for client in of_arm]
        checked = together([of_arm[0].check_reply for of_arm in by_arm])
        pairs = zip(by_arm, checked, strict=True)
        together([partial(c.prepare, replies, warmup) for own, replies in pairs for c in own])

        def send() -> list[Sent]:
            loads = _duet(clients, drain) if len(arms) > 1 else _alone(clients)
            return [
                replace(sent, reply_bytes=_mean_size(arm.spec.load, replies))
                for sent, arm, replies in zip(loads, arms, checked, strict=True)
            ]

        yield send


def check_client(endpoint: Endpoint, connections: int) -> None:
    if not endpoint.host.has("wrk"):
        raise LabError(f"wrk is not installed on {endpoint.host.name}. Install the package wrk.")
    # Out of descriptors, wrk only reports connect errors.
    limit = endpoint.host.run("ulimit -Hn").strip()
    if limit.isdigit() and int(limit) < connections + 64:
        raise LabError(
            f"{endpoint.host.name} allows {limit} open files, too few for {connections} connections. "
            "Raise the hard limit (`ulimit -Hn`), or use fewer with `-p connections N`."
        )
