"""Whether a reply is the one that was meant, and how to say so if it is not."""

import json
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from rpslab.errors import LabError
from rpslab.measure.load.protocols import handshake, other_protocol
from rpslab.measure.trials.arms import LiveArm
from rpslab.model.traffic import PROTOCOLS, Traffic

HELLO = {"message": "Hello, World!"}
NOT_READY = (502, 503, 504)
WRONG_PROTOCOL = (400, 426, 505)


@dataclass(frozen=True)
class Reply:
    status: int
    size: int  # roughly, with its head
    body: str  # at least its start
    has_text: bool  # of expect_body
    location: str = ""
    compression: str = ""  # that the generator could not undo


def _asks_for_hello(load: Traffic) -> bool:
    return (load.method, load.path, load.expect_status) == ("GET", "/json", 200)


def text_sought(load: Traffic) -> str:
    """In the reply that is checked first. Empty if its body does not matter."""
    return load.expect_body or (HELLO["message"] if _asks_for_hello(load) else "")


def text_of_every_reply(load: Traffic, checked: Sequence[Reply]) -> str:
    """What each body must hold under load; empty if nothing is known."""
    if load.expect_body:
        return load.expect_body if all(each.has_text for each in checked) else ""
    return checked[0].body.strip() if _asks_for_hello(load) and not load.mix else ""


def wrong_reply(load: Traffic, reply: Reply, in_mix: bool = False) -> str:
    """What is wrong with a reply; empty if nothing is."""
    if in_mix and (reply.status // 100 == 2 or reply.status == load.expect_status):
        return ""
    if reply.status != load.expect_status:
        fix = "Correct that line of the mix" if in_mix else "Choose another path with `-p path`"
        target = re.sub(r"[^ -~]|(?<=//)[^/]*@|[?#].*", "", reply.location)[:200]  # no secrets
        points = f": it redirects to {target}" if target and reply.status // 100 == 3 else ""
        return (
            f"status {reply.status}, not {load.expect_status}{points}. {fix}, "
            "or accept this with `-p expect_status`"
        )
    if reply.compression not in ("", "identity") and text_sought(load):
        return (
            f"a body compressed with {reply.compression[:20]!r}, in which the lab cannot look for "
            "the expected text. Send `Accept-Encoding: gzip`, and leave out any `-p generator` "
            "or `-p pipeline`"
        )
    if load.expect_body:
        return "" if reply.has_text else "a body without the text of expect_body"
    if not _asks_for_hello(load):
        return ""
    try:
        if json.loads(reply.body) == HELLO:
            return ""
    except ValueError:
        pass
    return (
        f"{reply.body[:80]!r}, not {json.dumps(HELLO)}. If that is right for this server, "
        "give some text of it with `-p expect_body`"
    )


Ask = Callable[[Traffic], Reply | str]  # sends one request; a string says why no reply came


def each_request(traffic: Traffic) -> list[tuple[float, Traffic]]:
    """With its weight. In a mix, only the methods that take one get the run's body."""
    requests = []
    for weight, method, path in traffic.mix:
        body = traffic.body if method in ("POST", "PUT", "PATCH") else ""
        one = {"mix": [], "method": method, "path": path, "body": body}
        requests.append((weight, traffic.model_copy(update=one)))
    return requests or [(1, traffic)]


def mean_size(traffic: Traffic, replies: Sequence[Reply]) -> float:
    weights = [weight for weight, _ in each_request(traffic)]
    return round(fmean([reply.size for reply in replies], weights), 1)


def checked_replies(live: LiveArm, ask: Ask) -> list[Reply]:
    """Send each of the trial's own requests once, and look at what comes back."""
    traffic, running = live.arm.traffic, live.running
    live.in_force["protocol"] = PROTOCOLS[traffic.protocol]
    if traffic.scheme == "https" and "TLS" not in live.in_force:
        agreed, why_not = handshake(live)
        if not agreed:
            running.check_alive("as it started")
            raise LabError(
                f"{running.name} made no TLS handshake ({why_not}). Check its certificate and key. "
                "Give the name that it serves with `-p headers 'Host: NAME'`, "
                "or leave out `-p scheme https` if it speaks plain HTTP."
            )
        live.in_force["TLS"] = agreed
    return [_checked(live, ask, one) for _, one in each_request(traffic)]


def _checked(live: LiveArm, ask: Ask, one: Traffic) -> Reply:
    running, client = live.running, live.clients[0]
    asked, give_up = f"{one.method} {one.path}", time.monotonic() + running.server.start_seconds
    not_yet = {*NOT_READY} - {one.expect_status}
    while isinstance(reply := ask(one), Reply) and reply.status in not_yet:
        if time.monotonic() > give_up:
            break
        running.check_alive("as it started")
        time.sleep(0.2)
    if isinstance(reply, str):
        running.check_alive(f"on its first {asked}")
        said = f"did not answer {asked} from {client.host.name}: {reply}."
    elif fault := wrong_reply(one, reply, in_mix=bool(live.arm.traffic.mix)):
        said = f"answered {asked} with {fault}."
    else:
        return reply
    answered = isinstance(reply, Reply)
    suspect = isinstance(reply, str) or reply.status in WRONG_PROTOCOL
    if suspect and (speaks := other_protocol(live, answered)):
        raise LabError(f"{running.name} {speaks}")
    raise running.failure(said)
