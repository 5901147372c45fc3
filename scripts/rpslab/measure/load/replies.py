"""Whether a reply is the one that was meant, and how to say so if it is not."""

import json
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from rpslab.errors import LabError
from rpslab.measure.servers.starting import START_SECONDS
from rpslab.measure.targets.base import Endpoint
from rpslab.measure.trials.arms import LiveArm
from rpslab.model.traffic import Traffic

HELLO = {"message": "Hello, World!"}
NOT_READY = (502, 503, 504)


@dataclass(frozen=True)
class Reply:
    status: int
    size: int  # roughly, with its head
    body: str


def _asks_for_hello(load: Traffic) -> bool:
    return (load.method, load.path, load.expect_status) == ("GET", "/json", 200)


def text_of_every_reply(load: Traffic, checked: Sequence[Reply]) -> str:
    """What each body must hold under load; empty if nothing is known."""
    if load.expect_body:
        return load.expect_body if all(load.expect_body in each.body for each in checked) else ""
    return checked[0].body.strip() if _asks_for_hello(load) and not load.mix else ""


def wrong_reply(load: Traffic, reply: Reply, in_mix: bool = False) -> str:
    """What is wrong with a reply; empty if nothing is."""
    if in_mix and (reply.status // 100 == 2 or reply.status == load.expect_status):
        return ""
    if reply.status != load.expect_status:
        fix = "Correct that line of the mix" if in_mix else "Choose another path with `-p path`"
        return (
            f"status {reply.status}, not {load.expect_status}. {fix}, "
            "or accept this with `-p expect_status`"
        )
    if load.expect_body:
        return "" if load.expect_body in reply.body else "a body without the text of expect_body"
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


def handshake(client: Endpoint, url: str) -> tuple[str, str]:
    """The protocol and cipher that wrk's OpenSSL agrees with the server; or else why none."""
    command = f"timeout 5 openssl s_client -brief -connect {url.partition('//')[2]} </dev/null 2>&1"
    said = client.host.execute(command).output
    agreed = re.findall(r"^(?:Protocol version|Ciphersuite): (\S+)", said, re.MULTILINE)
    error = re.search(r"SSL routines:\w*:([^:]+)|openssl.*(No such file|not found)", said)
    return " ".join(agreed), error[1] or "openssl is missing" if error else "no answer"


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
    if traffic.scheme == "https" and "TLS" not in live.in_force:
        agreed, why_not = handshake(live.clients[0], running.url)
        if not agreed:
            running.check_alive("as it started")
            raise LabError(
                f"{running.server.name} made no TLS handshake ({why_not}). Check its "
                "certificate and key, or leave out `-p scheme https` if it speaks plain HTTP."
            )
        live.in_force["TLS"] = agreed
    return [_checked(live, ask, one) for _, one in each_request(traffic)]


def _checked(live: LiveArm, ask: Ask, one: Traffic) -> Reply:
    running, client = live.running, live.clients[0]
    asked, give_up = f"{one.method} {one.path}", time.monotonic() + START_SECONDS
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
    may_be_tls = one.scheme == "http" and (isinstance(reply, str) or reply.status == 400)
    if may_be_tls and handshake(client, running.url)[0]:
        raise LabError(f"{running.server.name} speaks TLS. Add `-p scheme https`.")
    raise running.failure(said)
