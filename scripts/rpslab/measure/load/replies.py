"""Whether a reply is the one that was meant, and how to say so if it is not."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rpslab.chapters.round import Traffic
from rpslab.measure.targets.base import Endpoint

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
