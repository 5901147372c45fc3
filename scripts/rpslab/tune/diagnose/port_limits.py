"""The limits that show in the port's own sockets."""

from collections.abc import Iterator, Sequence
from math import ceil
from statistics import median

from rpslab.tune.diagnose.result import LimitHit
from rpslab.tune.diagnose.sockets import Stretch, added_up
from rpslab.tune.diagnose.watching import Watch

MIB = 1 << 20
_SOMAXCONN = "net.core.somaxconn"
_HELD_BACK = 0.2  # of the time spent on transfers
_CONGESTION = "net.ipv4.tcp_congestion_control"


def listener_drops(watch: Watch) -> float | None:
    if not any("drops" in each.figures for each in watch.looks[0].listeners.values()):
        return None
    return added_up(watch.between_looks(lambda look: look.listeners), "drops")


def accept_queue(watch: Watch) -> Iterator[LimitHit]:
    overflows = watch.counted("TcpExtListenOverflows")
    drops = listener_drops(watch)
    listeners = [each for look in watch.looks for each in look.listeners.values()]
    if not overflows or drops == 0 or not listeners:
        return
    backlog, most = min(each.backlog for each in listeners), watch.setting(_SOMAXCONN)
    wanted = max(4 * backlog, 4096)
    advice = f"Raise {_SOMAXCONN} and restart the server, which must ask listen() for as much."
    if backlog < most:
        advice = (
            f"The queue is shorter than {_SOMAXCONN} ({most}) allows. Give listen() a backlog of "
            f"{min(wanted, most)} (in nginx, `listen … backlog=`), and restart the server."
        )
    if all(any(s.unread >= s.backlog for s in x.listeners.values()) for x in watch.looks):
        advice += " It was full at every look, so the server must also accept faster."
    lost = min(drops or overflows, overflows)
    yield LimitHit(
        "accept-queue",
        "port" if drops else "namespace",
        lost / (lost + watch.counted("TcpPassiveOpens")),
        f"A full queue of new connections dropped {lost:,.0f} handshake packets. "
        f"This port's queue holds {backlog:,}.",
        advice,
        (_SOMAXCONN,),
        {_SOMAXCONN: str(wanted)} if backlog >= most else {},
    )


def send_buffer(watch: Watch) -> Iterator[LimitHit]:
    # A sender that is short of CPU waits too, but moves far less than a buffer in a round trip.
    held = [
        each
        for each in watch.stretches
        if each["sndbuf_limited"]
        and each["bytes_acked"] * each.now["minrtt"] >= 0.1 * each.now.send_buffer * each["busy"]
        and _has_stopped_growing(watch, each, "send_buffer", "net.ipv4.tcp_wmem")
    ]
    if share := _share_of_sending(watch, held, "sndbuf_limited"):
        size = median(each.now.send_buffer for each in held)
        seen = f"Replies waited for room in the send buffer for {share:.0%} of their sending time."
        yield _buffer_limit(watch, "send", share, seen, size, held)


def receive_buffer(watch: Watch) -> Iterator[LimitHit]:
    """Only a sender counts its waiting. Here the sign is most of a buffer in each round trip."""
    held = [
        each
        for each in watch.stretches
        if each["bytes_received"] * each.now["minrtt"] / (1000 * each.seconds)
        >= 0.35 * each.now.receive_buffer
        and _has_stopped_growing(watch, each, "receive_buffer", "net.ipv4.tcp_rmem")
    ]
    received = added_up(watch.stretches, "bytes_received")
    if held and (share := added_up(held, "bytes_received") / received) >= _HELD_BACK:
        size = median(each.now.receive_buffer for each in held)
        seen = f"{share:.0%} of uploaded bytes came about as fast as the receive buffer allows."
        yield _buffer_limit(watch, "receive", share, seen, size, held)


def client_window(watch: Watch) -> Iterator[LimitHit]:
    # With no distance to cover, a full window means only that the client is the slower end.
    held = [each for each in watch.stretches if each.now["minrtt"] >= 1]
    if share := _share_of_sending(watch, held, "rwnd_limited"):
        yield LimitHit(
            "client-receive-buffer",
            "port",
            share,
            f"Replies waited for room at the client for {share:.0%} of their sending time.",
            "No setting on this host helps. The clients read slowly, or their receive buffers "
            "are small. If they are yours, raise net.ipv4.tcp_rmem there.",
        )


def lost_packets(watch: Watch) -> float:
    """Those sent again, less those that the client then said it had twice."""
    return max(added_up(watch.stretches, "retrans") - added_up(watch.stretches, "dsack_dups"), 0)


def retransmission(watch: Watch) -> Iterator[LimitHit]:
    lost, sent = lost_packets(watch), added_up(watch.stretches, "data_segs_out")
    if lost < 10 or lost < 0.005 * sent or not sent:
        return
    advice = "Find where the path or an interface drops packets."
    has_bbr = any(each.now["bbr"] for each in watch.stretches)
    if not has_bbr:
        advice += " If the loss is beyond your reach, try bbr, which slows down less for it."
    yield LimitHit(
        "retransmission",
        "port",
        min(10 * lost / sent, 1),
        f"{lost:,.0f} of {sent:,.0f} packets ({lost / sent:.1%}) had to be sent again.",
        advice,
        (_CONGESTION,),
        {} if has_bbr else {_CONGESTION: "bbr"},
    )


def _share_of_sending(watch: Watch, held: Sequence[Stretch], wait: str) -> float:
    """0 if it is too little to matter."""
    waited, sending = added_up(held, wait), added_up(watch.stretches, "busy")
    return min(waited / sending, 1) if waited >= 200 and waited >= _HELD_BACK * sending else 0


def _has_stopped_growing(watch: Watch, stretch: Stretch, buffer: str, key: str) -> bool:
    size: int = getattr(stretch.now, buffer)
    return size >= watch.setting(key) > 0 or size == getattr(stretch.before, buffer, None)


def _buffer_limit(
    watch: Watch, way: str, share: float, seen: str, size: float, held: Sequence[Stretch]
) -> LimitHit:
    memory, option = ("wmem", "SO_SNDBUF") if way == "send" else ("rmem", "SO_RCVBUF")
    key, trip = f"net.ipv4.tcp_{memory}", median(each.now["minrtt"] for each in held)
    name = f"{way}-buffer"
    seen += f" It held {size / 1024:,.0f} KiB, and the round trip was {trip:.3g} ms."
    first_sizes = watch.settings.get(key, "").split()[:2]
    # A buffer begins at the middle figure, even where that is above the last.
    if not first_sizes or not 0.9 * size <= max(watch.setting(key), int(first_sizes[1])) <= size:
        advice = (
            f"That is not the greatest size in {key}, so the server probably fixes it with "
            f"{option}. Remove that option, and the kernel will size the buffer."
        )
        return LimitHit(name, "port", share, seen, advice, (f"net.core.{memory}_max", key))
    # The buffer hides the path's bandwidth. It is doubled for the kernel's own overhead.
    in_flight = 1e9 / 8 * trip / 1000
    wanted = ceil(max(min(2 * in_flight, 64 * MIB), 2 * size) / MIB)
    advice = (
        f"Raise the last figure of {key} to {wanted} MiB. At 1 Gbit/s, this round trip keeps "
        f"{in_flight / MIB:.2g} MiB in flight, and a buffer needs about twice that."
    )
    value = " ".join([*first_sizes, str(wanted * MIB)])
    return LimitHit(name, "port", share, seen, advice, (key,), {key: value})


PORT_CHECKS = (accept_queue, send_buffer, receive_buffer, client_window, retransmission)
