"""The URL of a server that is already running."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from rpslab.model.traffic import checked_path

_USUAL_PORTS = {"http": 80, "https": 443}
# The variable by which the command tells its notebooks that the user agreed to load this URL.
AGREED_URL = "RPSLAB_AGREED_URL"


@dataclass(frozen=True)
class ServerUrl:
    scheme: str
    name: str  # of its host, or an IPv4 address
    port: int
    path: str  # with its query

    @property
    def host_header(self) -> str:
        return self.name if self.port == _USUAL_PORTS[self.scheme] else f"{self.name}:{self.port}"


def parse_url(text: str) -> ServerUrl:
    """Raises a ValueError that repeats none of the text, which may hold a secret."""
    try:
        parts = urlsplit(text.strip())
        name, port = parts.hostname or "", parts.port
    except ValueError:
        raise ValueError("Its host or its port is not valid") from None
    if parts.scheme not in _USUAL_PORTS or port == 0:
        raise ValueError("Write it as http://HOST:PORT/PATH, or with https")
    if "@" in parts.netloc:
        raise ValueError("Give credentials as an Authorization header, with `-p headers`")
    if not re.fullmatch(r"\w[\w.-]{0,252}", name, re.ASCII):
        raise ValueError("Its host must be a name in ASCII, or an IPv4 address")
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return ServerUrl(parts.scheme, name, port or _USUAL_PORTS[parts.scheme], checked_path(path))
