"""What `ss` says of a socket, and what each connection did between two looks."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_FIGURES = re.compile(
    r" (minrtt|rtt|bytes_acked|bytes_received|data_segs_in|data_segs_out|dsack_dups|busy"
    r"|rwnd_limited|sndbuf_limited|retrans|delivery_rate)[: ]([\d.]+)/?([\d.]*)"
)
_MEMORY = re.compile(r"skmem:\(r\d+,rb(\d+),t\d+,tb(\d+),.*?(?:,d(\d+))?\)")


@dataclass(frozen=True)
class SocketState:
    """For a listener, the queues are the connections that wait, and the most that may."""

    unread: int
    backlog: int
    receive_buffer: int
    send_buffer: int
    figures: dict[str, float]  # by ss's names, with times in ms; ss leaves out zeros

    def __getitem__(self, name: str) -> float:
        return self.figures.get(name, 0)


def parse_sockets(lines: Iterable[str]) -> dict[str, SocketState]:
    """By the kernel's own number for each, which says nothing of the client."""
    found = {}
    for line in lines:
        cookie, memory = re.search(r" sk:(\w+)", line), _MEMORY.search(line)
        if cookie and memory:
            _, unread, backlog, _ = line.split(maxsplit=3)
            # `retrans` is "now/ever", and `rtt` is "mean/variation".
            figures = {
                name: float(second if name == "retrans" else first)
                for name, first, second in _FIGURES.findall(line)
            }
            # A route or the server may choose it, so the sysctl does not tell.
            figures["bbr"] = " bbr" in line
            if memory[3]:
                figures["drops"] = int(memory[3])
            buffers = int(memory[1]), int(memory[2])
            found[cookie[1]] = SocketState(int(unread), int(backlog), *buffers, figures)
    return found


@dataclass(frozen=True)
class Stretch:
    """One socket, from one look to the next."""

    cookie: str
    before: SocketState | None  # None if it was opened in between
    now: SocketState
    seconds: float

    def __getitem__(self, total: str) -> float:
        return max(self.now[total] - (self.before[total] if self.before else 0), 0)


def added_up(stretches: Iterable[Stretch], name: str) -> float:
    return sum(each[name] for each in stretches)


def port_stripes(low: int, high: int, share: float) -> list[range]:
    """That share of the ports, spread evenly. A smaller share lies within a larger one."""
    step = max((high + 1 - low) // 32, 1)
    width = max(round(step * share), 1)
    return [range(start, min(start + width, high + 1)) for start in range(low, high + 1, step)]


def port_filter(side: str, stripes: Iterable[range]) -> str:
    """The kernel applies it, so a socket outside costs next to nothing."""
    tests = (f"( {side} >= :{each[0]} and {side} <= :{each[-1]} )" for each in stripes)
    return f"( {' or '.join(tests)} )"
