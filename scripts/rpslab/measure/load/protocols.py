"""What a server speaks, found with common tools and so without any load generator."""

import re

from rpslab.measure.hosts.host import quote
from rpslab.measure.trials.arms import LiveArm

_HTTP1_REQUEST = b"OPTIONS * HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
_NO_HTTP1 = re.compile(rb"^HTTP/1\.[01] (426|505)")
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
_SETTINGS_FRAME = re.compile(rb"...\x04.\0\0\0\0", re.DOTALL)


def _s_client(live: LiveArm, flags: str, seconds: int = 5) -> str:
    name, server = live.arm.traffic.tls_name, live.running.url.partition("//")[2]
    naming = f"-servername {quote(name)}" if name else "-noservername"
    return f"timeout {seconds} openssl s_client {flags} {naming} -connect {quote(server)}"


def handshake(live: LiveArm) -> tuple[str, str]:
    """The version and cipher of TLS that the client agrees with the server; or else why none."""
    said = live.clients[0].host.execute(_s_client(live, "-brief") + " 2>&1").output
    agreed = re.findall(r"^(?:Protocol version|Ciphersuite): (\S+)", said, re.MULTILINE)
    error = re.search(r"SSL routines:\w*:([^:]+)|openssl.*(No such file|not found)", said)
    return " ".join(agreed), error[1] or "openssl is missing" if error else "no answer"


def remark_on_protocol(live: LiveArm) -> str:
    """Something to say if browsers would use another protocol than the one that is measured."""
    if (live.arm.traffic.scheme, live.arm.traffic.protocol) != ("https", "h1"):
        return ""
    offers = _s_client(live, "-alpn h2,http/1.1") + " | grep -aq '^ALPN protocol: h2'"
    if not live.clients[0].host.succeeds(offers):
        return ""
    return (
        f"{live.running.server.name} also offers HTTP/2, which browsers will choose. "
        "This run measures HTTP/1.1. To measure HTTP/2, add `-p protocol h2`."
    )


def _first_bytes(live: LiveArm, sent: bytes, alpn: str) -> bytes:
    """The start of what the server answers on a new connection."""
    if live.arm.traffic.scheme == "https":
        talk = _s_client(live, f"-quiet -alpn {alpn}", seconds=2)
    else:
        socket = f"/dev/tcp/{live.bed.server.address}/{live.running.port}"
        talk = "timeout 2 bash -c " + quote(f"exec 3<>{quote(socket)} && cat >&3; cat <&3")
    script = f"{talk} 2>/dev/null | head -c 40 | od -An -v -tx1"
    return bytes.fromhex(live.clients[0].host.execute(script, sent).output)


def other_protocol(live: LiveArm, answered: bool) -> str:
    """After a request failed: how the server's protocol differs from the client's, if it does."""
    traffic = live.arm.traffic
    if traffic.scheme == "http" and handshake(live)[0]:
        fix = "Add `-p scheme https`" if live.arm.server.is_ours else "Write the URL with https://"
        return f"speaks TLS. {fix}."
    if answered and traffic.protocol == "h2":
        return ""
    first = _first_bytes(live, _HTTP1_REQUEST, "http/1.1")
    speaks_http1 = first.lstrip().startswith(b"HTTP/")
    if _SETTINGS_FRAME.match(_first_bytes(live, _HTTP2_PREFACE, "h2")):
        if traffic.protocol == "h1" and (not speaks_http1 or _NO_HTTP1.search(first)):
            return "speaks only HTTP/2. Add `-p protocol h2`."
    elif first and not speaks_http1 and not answered:
        return (
            f"does not speak HTTP: its answer begins {first.decode('latin-1')!a}. "
            "The lab measures HTTP servers only. Check the command and the port."
        )
    elif speaks_http1 and traffic.protocol == "h2":
        return "speaks HTTP/1.1, but not HTTP/2. Turn that on, or leave out `-p protocol h2`."
    return ""
