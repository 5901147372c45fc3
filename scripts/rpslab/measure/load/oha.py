"""The program oha: installing it, its command, and reading its output."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rpslab.errors import LabError
from rpslab.measure.hosts.host import ConnectionLost, Host, quote
from rpslab.measure.load.generator import Unavailable
from rpslab.measure.servers.building import build
from rpslab.measure.targets.base import Endpoint
from rpslab.store.measurements import Figures

PROGRAM = "oha"
INSTALL = "cargo install oha --version 1.14.0 --locked --no-default-features --features native-tls"
NEEDS = {
    "apt": "apt-get install -y cargo-web gcc make pkg-config libssl-dev",
    "dnf": "dnf install -y cargo gcc make pkgconf openssl-devel",
}
WARMUP_SECONDS = 0.3  # connections open during it, and its requests are not counted
STALL_SECONDS = 0.025  # there are connections enough to keep sending through a stall this long


def find_or_build(host: Host) -> str:
    """The path of oha: the one on the PATH, or else one built in the lab's cache."""
    machine, person = host.machine, host.person
    if found := machine.execute(person.wrap(f"command -v {PROGRAM}")).output.strip():
        return found
    try:
        return build(machine, person, "oha", Path("oha"), [], f"{INSTALL} --root .") + "/bin/oha"
    except ConnectionLost:
        raise
    except LabError as error:
        raise Unavailable(
            f"oha is not on {machine.name}, and building it failed "
            f"({str(error).splitlines()[-1].strip()}). Run "
            f"`{NEEDS['dnf' if machine.has('dnf') else 'apt']}`, then `{INSTALL}`"
        ) from None


@dataclass(frozen=True)
class Stream:
    """One oha process: evenly spaced requests for one URL, on connections of its own."""

    endpoint: Endpoint
    program: str
    url: str
    rate: float
    seconds: float  # counted, after the warm-up

    @property
    def requests(self) -> int:
        return self.uncounted + math.ceil(self.rate * self.seconds)

    @property
    def uncounted(self) -> int:
        return round(self.rate * WARMUP_SECONDS)

    @property
    def command(self) -> str:
        words = [
            *("env", f"TOKIO_WORKER_THREADS={len(self.endpoint.cpus)}"),
            *("taskset", "-c", self.endpoint.cpu_list, self.program),
            *("--no-tui", "--output-format", "csv", "-t", "2s"),
            *("-c", max(4, math.ceil(self.rate * STALL_SECONDS))),
            *("-q", f"{self.rate:g}", "-n", self.requests, self.url),
        ]
        return " ".join(map(quote, words))


def bucket(seconds: float) -> int:
    """Microseconds, in the same 2% steps as wrk's stored histograms."""
    microseconds = max(round(seconds * 1e6), 0)
    return microseconds if microseconds < 50 else round(1.02 ** round(math.log(microseconds, 1.02)))


def read_streams(outputs: Sequence[tuple[Stream, str]]) -> Figures:
    """Histograms from the streams' CSV, which has a row for each reply.

    oha's own --latency-correction counts from when its timer fired, and so hides its own delays.
    It sends in order, so here the n-th request to start is the one that was due at n / rate.
    """
    latency: Counter[int] = Counter()
    lateness: Counter[int] = Counter()
    due = answered = 0
    for stream, text in outputs:
        due += stream.requests
        rows = _rows(text)
        answered += sum(status == 200 for _, _, status in rows)
        behind = [start - n / stream.rate for n, (start, _, _) in enumerate(rows)]
        on_time = min(behind, default=0)  # no request leaves early
        for late, (_, took, _) in list(zip(behind, rows, strict=True))[stream.uncounted :]:
            lateness[bucket(late - on_time)] += 1
            latency[bucket(late - on_time + took)] += 1
    return Figures(
        duration_us=round(outputs[0][0].seconds * 1e6),
        requests=latency.total(),
        errors={"failed": due - answered},
        histogram=sorted(latency.items()),
        lateness=sorted(lateness.items()),
    )


def _rows(text: str) -> list[tuple[float, float, int]]:
    """Start, duration and status, in order of starting."""
    header, *rows = [line.split(",") for line in text.splitlines()] or [[]]
    try:
        start, took, status = map(header.index, ("request-start", "request-duration", "status"))
        return sorted((float(row[start]), float(row[took]), int(row[status])) for row in rows)
    except (ValueError, IndexError):
        raise LabError(
            f"Cannot read oha's output, which begins {text[:60]!r}. "
            f"Install the version that the lab knows, with `{INSTALL}`."
        ) from None
