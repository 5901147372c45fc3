"""The transports benchmark (server/bench/transports): messages between two processes."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rpslab.errors import LabError
from rpslab.measure.hosts.host import ConnectionLost, quote
from rpslab.measure.load.generator import Generator, RawTrial, Send, Unavailable
from rpslab.measure.servers.building import build
from rpslab.measure.targets.base import Testbed
from rpslab.measure.trials.arms import LiveArm
from rpslab.model.arm import Arm
from rpslab.root import lab_root
from rpslab.store.measurements import Figures
from rpslab.store.records import Trial


class Messages(Generator):
    program = "transports"
    loads_the_server = False
    length = 0.3  # a stream of messages is steady at once

    def install(self, bed: Testbed, report: Callable[[str], None] = print) -> None:
        sources, host = lab_root() / "server", bed.server.host
        files = sorted(sources.glob("bench/transports/*"))
        make = "make -f bench/transports/transports.mk BUILD=."
        try:
            self.folder = build(host, host.unprivileged, self.program, sources, files, make)
        except ConnectionLost:
            raise
        except LabError as error:
            cause = next((line for line in str(error).splitlines() if "error" in line), str(error))
            apt, dnf = "apt-get install libxxhash-dev", "dnf install -y xxhash-devel"
            fix = dnf if host.has("dnf") else apt
            raise Unavailable(f"its build failed ({cause.strip()}). It needs `{fix}`") from None

    @contextmanager
    def ready(self, live: LiveArm, warmup: float) -> Iterator[Send]:
        yield lambda _: self._send(live.bed, live.arm)

    def _send(self, bed: Testbed, arm: Arm) -> RawTrial:
        seconds = arm.traffic.duration
        # The client's CPUs may be the server's machine's too, and on a core of their own.
        other = bed.clients[0] if bed.can.on_this_machine else bed.server
        flags = arm.point.flags | {
            "milliseconds": round(seconds * 1000),
            "sender-cpu": bed.server.cpus[0],
            "receiver-cpu": other.cpus[-1],
        }
        words = [word for name, value in flags.items() for word in (f"--{name}", value)]
        command = " ".join(map(quote, [f"{self.folder}/{self.program}", *words]))
        host = bed.server.host
        tracked = host.journal.tracked("the transports benchmark", host.unprivileged.wrap(command))
        printed = host.run(tracked, timeout=seconds + 60, doing=f"send {arm.name}'s messages")
        said = json.loads(printed)
        figures = Figures(
            duration_us=round(said["seconds"] * 1e6),
            requests=said["messages"],
            bytes=said["payload_bytes"],
        )
        cpu_seconds = said["sender_cpu_seconds"] + said["receiver_cpu_seconds"]
        name = f".{self.program}.txt"
        trial = Trial(arm=arm.name, commands=[command], outputs=[name], user_seconds=cpu_seconds)
        return RawTrial(trial, {name: printed + figures.line})
