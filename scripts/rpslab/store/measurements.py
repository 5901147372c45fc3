"""A trial's output: whatever its load generator printed, then one line of exact figures."""

import math
from collections import Counter
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from rpslab.store.records import Count

MARKER = "rpslab: "
HELD_BACK_SHARE_ALLOWED = 0.001
WRONG_REPLIES_ALLOWED = 0.001
Histogram = dict[int, int]  # by microseconds, in buckets 2% wide


class Served(BaseModel):
    """What measure/load/watch.c saw of each reply and connection."""

    replies: Count = 0
    other_status: Count = 0  # than those of the replies that were checked before the trial
    such_as: Count = 0  # one of those statuses
    text_checked: bool = False
    other_body: Count = 0  # with the right status, and without that text
    body_bytes: Count = 0
    resized: Count = 0  # bodies of another length than the one before
    opened: Count = 0  # this and the rest are connections
    dropped: Count = 0  # the server took a request, and closed with no whole reply
    unanswered: Count = 0  # its host took a request, and no reply came even after the load ended
    queued: Count = 0  # at the end, still waiting to be let in or to have their turn

    @property
    def wrong_replies(self) -> list[str]:
        status = f"another status than the one that was checked, such as {self.such_as}"
        body = "the right status, but a body without the expected text"
        return [
            f"{count:,} of {self.replies:,} replies had {what}"
            for what, count in ((status, self.other_status), (body, self.other_body))
            if count > WRONG_REPLIES_ALLOWED * self.replies
        ]

    def __add__(self, other: "Served") -> "Served":
        sums = {name: count + getattr(other, name) for name, count in self}
        kept = {"such_as": self.such_as or other.such_as, "text_checked": other.text_checked}
        return Served(**sums | kept)


class Figures(BaseModel):
    duration_us: Count
    requests: Count
    bytes: Count = 0
    errors: dict[str, Count] = {}
    histogram: list[tuple[Count, Count]] | None = None  # of latency, where replies are timed
    lateness: list[tuple[Count, Count]] | None = None  # at a fixed rate: from due until sent
    served: Served | None = None
    all_requests: Count | None = None  # where the output spans the warm-up and the last replies

    @property
    def line(self) -> str:
        return f"{MARKER}{self.model_dump_json(exclude_none=True)}\n"

    @property
    def measurement(self) -> "Measurement":
        seconds = self.duration_us / 1e6
        rate = self.requests / seconds if seconds > 0 else 0.0
        latency, lateness = dict(self.histogram or ()), dict(self.lateness or ())
        timed = self.histogram is not None
        return Measurement(
            seconds,
            self.requests,
            rate,
            self.bytes,
            self.errors,
            latency,
            lateness,
            timed,
            self.served,
            self.all_requests,
        )


@dataclass(frozen=True)
class Measurement:
    seconds: float
    requests: int
    rate: float
    bytes: int
    errors: dict[str, int]  # wrk's are connect, read, write, status and timeout
    histogram: Histogram
    lateness: Histogram
    timed: bool = True
    served: Served | None = None
    all_requests: int | None = None

    def percentile(self, percent: float) -> int | None:
        return percentile(self.histogram, percent)


def percentile(histogram: Histogram, percent: float) -> int | None:
    """Microseconds, or None when no reply was timed."""
    rank = max(math.ceil(sum(histogram.values()) * percent / 100), 1)
    for latency in sorted(histogram):
        rank -= histogram[latency]
        if rank <= 0:
            return latency
    return None


def share_over(histogram: Histogram, microseconds: int) -> float:
    over = sum(count for latency, count in histogram.items() if latency > microseconds)
    return over / max(sum(histogram.values()), 1)


def over_allowance(counters: dict[str, int], requests: int) -> bool:
    """Whether EC2 held back enough packets to matter. A request and its reply are two at least."""
    return sum(counters.values()) > HELD_BACK_SHARE_ALLOWED * 2 * requests


def parse_output(text: str) -> Measurement:
    try:
        return Figures.model_validate_json(text.rpartition(MARKER)[2]).measurement
    except ValidationError:
        raise ValueError(
            "its last line, with the exact figures, is missing, cut or impossible"
        ) from None


def merged(clients: list[Measurement]) -> Measurement:
    """Clients that ran together, as one: rates add up, and so do histograms."""
    if len(clients) == 1:
        return clients[0]
    served = [client.served for client in clients if client.served]
    return Measurement(
        seconds=max(client.seconds for client in clients),
        requests=sum(client.requests for client in clients),
        rate=sum(client.rate for client in clients),
        bytes=sum(client.bytes for client in clients),
        errors=sum((Counter(client.errors) for client in clients), Counter()),
        histogram=sum((Counter(client.histogram) for client in clients), Counter()),
        lateness=sum((Counter(client.lateness) for client in clients), Counter()),
        timed=clients[0].timed,
        all_requests=clients[0].all_requests and sum(c.all_requests or 0 for c in clients),
        served=sum(served, Served()) if served else None,
    )
