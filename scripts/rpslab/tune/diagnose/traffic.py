"""The traffic that was seen, in the keys of a traffic file. What was not seen is left out."""

from collections.abc import Sequence
from statistics import median

from rpslab.tune.diagnose.port_limits import lost_packets
from rpslab.tune.diagnose.result import Value
from rpslab.tune.diagnose.sockets import Stretch, added_up
from rpslab.tune.diagnose.watching import Watch

LARGE_REPLY, HUGE_REPLY = 64 * 1024, 512 * 1024
_ONE_REQUEST = 4  # packets from a client, at most, for a TLS handshake and one request


def seen_traffic(watch: Watch) -> dict[str, Value]:
    active = [each for each in watch.stretches if each["bytes_acked"] or each["bytes_received"]]
    large = [s for s in active if s["bytes_acked"] >= LARGE_REPLY * max(s["data_segs_in"], 1)]
    is_large = added_up(large, "bytes_acked") > added_up(active, "bytes_acked") / 2
    if not active:
        return {}
    return _path(watch, large if is_large else active) | (
        _large_replies(watch, large) if is_large else _small_replies(watch, active)
    )


def _path(watch: Watch, active: Sequence[Stretch]) -> dict[str, Value]:
    path: dict[str, Value] = {}
    # The least round trip, since the mean includes queues that the lab's path will build again.
    trip = median([each.now["minrtt"] for each in active if each.now["minrtt"]] or [0])
    if trip >= 1:
        path["delay_ms"] = round(trip, 1)
    lost, sent = lost_packets(watch), added_up(watch.stretches, "data_segs_out")
    if lost >= 10 and sent and (percent := round(100 * lost / sent, 2)):
        path["loss_percent"] = percent
    return path


def _large_replies(watch: Watch, large: Sequence[Stretch]) -> dict[str, Value]:
    scale = 1 / watch.looks[-1].share
    readers = {each.cookie for each in large}
    # Their idle stretches count too: a pause may be longer than the time between two looks.
    theirs = [each for each in watch.stretches if each.cookie in readers]
    at_once = scale * len(theirs) / (len(watch.looks) - 1)
    size = added_up(theirs, "bytes_acked") / max(added_up(theirs, "data_segs_in"), 1)
    seen: dict[str, Value] = {
        "path": "{huge}" if size >= HUGE_REPLY else "{large}",
        "connections": max(round(at_once), 1),
    }
    # A path's bandwidth shows only when it is full, and then a queue lengthens the round trip.
    queued = [
        each
        for each in large
        if each.now["rtt"] >= 1.5 * each.now["minrtt"] >= 1.5
        and each["sndbuf_limited"] + each["rwnd_limited"] < 0.1 * each["busy"]
    ]
    if len(queued) > len(large) / 2:
        together = scale * 8 * added_up(large, "bytes_acked") / watch.seconds
        alone = median(each.now["delivery_rate"] for each in queued)
        seen["mbit"] = round(max(together, alone) / 1e6, 1)
    if any(
        s.before and s.before["bytes_acked"] >= LARGE_REPLY and s["data_segs_in"] for s in theirs
    ):
        seen["keep_alive"] = True
        whole = [each for each in theirs if each.before]
        open_ms = 1000 * sum(each.seconds for each in whole)
        idle_ms = open_ms - added_up(whole, "busy")
        if idle_ms > 0.2 * open_ms:
            seen["pause_ms"] = round(idle_ms / added_up(whole, "data_segs_in"))
    return seen | {"objective": "p50"}


def _small_replies(watch: Watch, active: Sequence[Stretch]) -> dict[str, Value]:
    count = median(len(look.connections) / look.share for look in watch.looks)
    seen: dict[str, Value] = {"connections": round(count)} if count >= 1 else {}
    kept = [each for each in watch.stretches if each.before]
    requests = added_up(kept, "data_segs_in")
    if any(each.now["data_segs_in"] > _ONE_REQUEST for each in active):
        # The kernel counts packets. One is a request, unless they are full, as in an upload.
        if added_up(active, "bytes_received") < 1000 * added_up(active, "data_segs_in"):
            seen["keep_alive"] = True
            if requests and len(kept) > len(watch.stretches) / 2:
                rate = count * requests / sum(each.seconds for each in kept)
                seen |= {"rate": max(round(rate), 1), "objective": "p99"}
    elif len(active) >= 10 and not requests and len(kept) < len(watch.stretches) / 10:
        seen |= {"keep_alive": False, "objective": "rate"}
    return seen
