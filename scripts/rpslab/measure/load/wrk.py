"""wrk, the closed-loop generator: each connection asks again as soon as it has its reply."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rpslab.errors import LabError
from rpslab.measure.hosts.host import quote
from rpslab.measure.load import wrk_scripts
from rpslab.measure.load.clients import ClientCommand, run_on_clients, shared_out
from rpslab.measure.load.generator import Generator, RawTrial, Send
from rpslab.measure.load.preloading import preloading
from rpslab.measure.load.replies import Reply, checked_replies, mean_size, text_of_every_reply
from rpslab.measure.targets.base import Endpoint, Testbed
from rpslab.measure.trials.arms import LiveArm
from rpslab.model.traffic import Traffic
from rpslab.store.measurements import MARKER, parse_output
from rpslab.threads import together

_ASKING_SECONDS = 10


def wrk_command(
    live: LiveArm, client: Endpoint, connections: int, seconds: float, lua: str, path: str
) -> ClientCommand:
    # wrk rounds the connections down to a multiple of its threads.
    threads = max(n for n in range(1, len(client.cpus) + 1) if connections % n == 0)
    script = client.scratch("wrk") + ".lua"
    # wrk's own duration is in whole seconds, and it looks for a signal ten times in each.
    words = ["timeout", "--foreground", "-s", "INT", f"{seconds - 0.04:.2f}"] if seconds % 1 else []
    words += ["taskset", "-c", client.cpu_list]
    words += preloading(client, connections // threads, live.bed.can.on_this_machine)
    words += ["wrk", "--latency", "-s", script, "-t", str(threads), "-c", str(connections)]
    words += ["-d", f"{math.ceil(seconds)}s"]
    for name, value in wrk_scripts.HEADERS.items():
        words += ["-H", f"{name}: {value}"]
    shell = " ".join(map(quote, [*words, live.running.url + path]))
    return ClientCommand(client, shell, seconds, script, lua.encode())


def _ask(live: LiveArm, traffic: Traffic) -> Reply | str:
    lua = wrk_scripts.request_script(traffic) + wrk_scripts.PRINT_ONE_REPLY
    outcome = wrk_command(live, live.clients[0], 1, _ASKING_SECONDS, lua, traffic.path).execute()
    if outcome.status != wrk_scripts.ONE_REPLY_STATUS:
        return outcome.errors.strip() or f"no whole HTTP reply in {_ASKING_SECONDS} s"
    printed = outcome.errors.partition(wrk_scripts.DIVIDER)[2]
    status, size, location, encoding, body = printed.split("\n", 4)
    return Reply(int(status), int(size), body, traffic.expect_body in body, location, encoding)


def _warm_up(command: ClientCommand) -> list[str]:
    output = command.execute().output
    served = parse_output(output).served if MARKER in output else None
    return [f"in the warm-up, {wrong}" for wrong in served.wrong_replies] if served else []


class Wrk(Generator):
    program = "wrk"

    @staticmethod
    def can_pause(traffic: Traffic) -> bool:
        return True

    @staticmethod
    def suits(traffic: Traffic) -> bool:
        return True

    def install(self, bed: Testbed, report: Callable[[str], None] = print) -> None:
        for client in bed.clients:
            if not client.host.has("wrk"):
                name = client.host.name
                raise LabError(f"wrk is not installed on {name}. Install the package wrk.")
            preloading(client, 1, bed.can.on_this_machine)  # builds it, while no arm is up

    def check(self, live: LiveArm) -> list[Reply]:
        if why := self.cannot_send(live.arm.traffic):
            raise LabError(f"{why}. Leave out `-p generator`.")
        return checked_replies(live, partial(_ask, live))

    @contextmanager
    def ready(self, live: LiveArm, warmup: float) -> Iterator[Send]:
        traffic, replies = live.arm.traffic, self.check(live)
        statuses, text = {each.status for each in replies}, text_of_every_reply(traffic, replies)
        lua = wrk_scripts.watched_script(traffic, statuses, text)

        def commands(seconds: float) -> list[ClientCommand]:
            shares = shared_out(live, traffic.connections)
            return [wrk_command(live, *each, seconds, lua, traffic.path) for each in shares]

        wrong = together([partial(_warm_up, each) for each in commands(warmup)]) if warmup else []

        def send(first: str) -> RawTrial:
            return run_on_clients(live, self.program, commands(traffic.duration), first).noting(
                failures=[problem for of_client in wrong for problem in of_client],
                reply_bytes=mean_size(traffic, replies),
            )

        yield send
