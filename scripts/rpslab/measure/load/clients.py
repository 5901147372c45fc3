"""Running a load generator on each client host, between two readings of that host's counters."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from rpslab.errors import LabError
from rpslab.measure.hosts.host import Job, Outcome, tail
from rpslab.measure.load.generator import RawTrial
from rpslab.measure.servers.running import ALL_DESCRIPTORS
from rpslab.measure.targets.base import Endpoint
from rpslab.measure.trials.arms import LiveArm
from rpslab.measure.trials.counters import SNAPSHOT, allowances, cpu_use
from rpslab.store.measurements import MARKER
from rpslab.store.records import Trial
from rpslab.threads import together

_DIVIDER = "--- counters ---"
_OPENED = "awk '/^Tcp: [0-9]/ { print $6 }' /proc/net/snmp"


@dataclass(frozen=True)
class ClientCommand:
    """It ends its output with `Figures.line`, and it is stored, so it holds no secret."""

    client: Endpoint
    shell: str
    seconds: float  # about how long it runs
    file: str = ""  # that it reads, and that only its own account can
    content: bytes = b""

    def execute(self, first: str = ":", around: str = "{}") -> Outcome:
        host, account = self.client.host, self.client.host.unprivileged
        write = f"(umask 077; cat >{self.file}); chown {account.uid} {self.file}"
        script = account.wrap(around.replace("{}", self.shell))
        whole = f"{write if self.file else ':'}; {ALL_DESCRIPTORS}; {first}; {script}"
        tracked = host.journal.tracked("the load generator", whole)
        return host.execute(tracked, self.content, self.seconds + 60)


def shared_out(live: LiveArm, connections: int) -> list[tuple[Endpoint, int]]:
    """Each client host that sends load, and its part of the connections."""
    clients = live.clients[:connections]
    each, extra = divmod(connections, len(clients))
    return [(client, each + (n < extra)) for n, client in enumerate(clients)]


def run_on_clients(
    live: LiveArm, program: str, commands: Sequence[ClientCommand], first: str
) -> RawTrial:
    done = together([partial(_counted, live, program, command, first) for command in commands])
    parts, held_back = zip(*done, strict=True)
    opened, before, texts, after, opened_after = zip(*parts, strict=True)
    ends = [f"-client-{n}" if texts[1:] else "" for n in range(1, len(texts) + 1)]
    files = {f"{end}.{program}.txt": text for end, text in zip(ends, texts, strict=True)}
    trial = Trial(
        arm=live.arm.name,
        commands=[command.shell for command in commands],
        outputs=list(files),
        client_cpu=list(map(cpu_use, before, after, (each.client.cpus for each in commands))),
        opened=sum(map(int, opened_after)) - sum(map(int, opened)),
        allowances=sum(held_back, Counter()),
    )
    return RawTrial(trial, files)


def _counted(
    live: LiveArm, program: str, command: ClientCommand, first: str
) -> tuple[list[str], Counter[str]]:
    client = command.client
    around = f"; echo {_DIVIDER}; ".join([_OPENED, SNAPSHOT, "{}", SNAPSHOT, _OPENED])
    held_back: Job = partial(allowances, live.bed, client)
    send: Job = partial(command.execute, first, around)
    before, outcome, after = client.host.at_once([held_back, send, held_back])
    if MARKER not in outcome.output:
        live.running.check_alive("before its trial")
        raise LabError(f"{program} failed on {client.host.name}:\n{tail(outcome.errors)}")
    return outcome.output.split(f"{_DIVIDER}\n"), after - before


def check_open_files(client: Endpoint, connections: int) -> None:
    """Out of descriptors, a generator only reports connect errors."""
    limit = client.host.run("ulimit -Hn").strip()
    if limit.isdigit() and int(limit) < connections + 64:
        raise LabError(
            f"{client.host.name} allows {limit} open files, too few for {connections} connections. "
            "Raise the hard limit (`ulimit -Hn`), or use fewer with `-p connections N`."
        )
