"""What the clients do, and the path that they come over."""

import re
from typing import Literal

from pydantic import Field, field_validator

from rpslab.model.objective import OBJECTIVES
from rpslab.model.setting import Declared

# In place of a path, these stand for the parameter that names one.
PATH_PARAMETERS = {"{large}": "large_path", "{huge}": "huge_path", "{upload}": "upload_path"}
PROTOCOLS = {"h1": "HTTP/1.1", "h2": "HTTP/2"}
FEW_CONNECTIONS = 16
LONGEST_BODY = 65_536
_RANGES = {
    "pipeline": (1, 256),
    "expect_status": (200, 599),
    "delay_ms": (0, 500),
    "loss_percent": (0, 20),
}


def checked_path(path: str) -> str:
    if not re.fullmatch(r"/[!-~]*", path):
        raise ValueError("Begin it with /, as in /json, and percent-encode any space or accent")
    return path


class TrafficParameters(Declared):
    """The part of a traffic that `-p` takes just as it is."""

    connections: int = Field(256, ge=1, le=25_000)
    pipeline: int = Field(1, ge=1, le=1_000_000)
    keep_alive: bool = True
    scheme: Literal["http", "https"] = "http"
    protocol: Literal["h1", "h2"] = "h1"
    method: str = "GET"
    path: str = "/json"
    body: str = ""
    expect_status: int = 200
    expect_body: str = ""
    delay_ms: float = 0
    loss_percent: float = 0
    mbit: float = Field(0, ge=0, le=10_000)  # this and the next: 0 leaves it as it is
    mtu: int = Field(0, ge=0, le=9000)
    rate: float | str = 0.0  # requests a second, or a share of what arm A can serve, as "60%"
    pause_ms: float = Field(0, ge=0, le=60_000)
    burst: int = Field(0, ge=0, le=25_000)  # connections
    upload_kb: float = Field(0, ge=0, le=1_000_000)
    resume_tls: bool = False
    objective: str = ""  # by default, the one that suits these clients

    @field_validator("path")
    @classmethod
    def _a_path(cls, value: str) -> str:
        return value if value in PATH_PARAMETERS else checked_path(value)

    @field_validator("rate")
    @classmethod
    def _a_rate(cls, value: float | str) -> float | str:
        text = str(value).replace(" ", "")
        if re.fullmatch(r"(100|[1-9]\d?(\.\d+)?)%", text):
            return text
        if not re.fullmatch(r"\d{1,7}(\.\d+)?", text):
            raise ValueError("Give requests a second, or a share of the peak such as 60%")
        return float(text)

    @field_validator("burst", mode="before")
    @classmethod
    def _a_count(cls, value: object) -> object:
        if value is True:
            raise ValueError("Give the number of connections that arrive at once")
        return value

    @property
    def has_path(self) -> bool:
        """Whether the lab must put something between the clients and the server."""
        return bool(self.delay_ms or self.loss_percent or self.mbit or self.mtu)

    @property
    def is_paced(self) -> bool:
        """Whether something other than the server decides how much is asked of it."""
        return bool(self.rate or self.pause_ms or self.burst)

    @property
    def mostly_waits(self) -> bool:
        """Such trials need little CPU time, so several can run side by side."""
        busy = self.rate or self.burst or self.connections > FEW_CONNECTIONS
        return self.delay_ms + self.pause_ms >= 10 and not busy

    @property
    def share(self) -> float:
        """Of what arm A can serve, if the rate is given so; else 0."""
        return float(self.rate[:-1]) / 100 if isinstance(self.rate, str) else 0

    @property
    def usual_objective(self) -> str:
        return self.objective or ("p50" if self.pause_ms else "p99" if self.is_paced else "rate")

    def check(self) -> None:
        """Raises a ValueError for what a user may not ask, though a stored run may hold it."""
        for name, (least, most) in _RANGES.items():
            if not least <= (value := getattr(self, name)) <= most:
                raise ValueError(
                    f"The parameter {name} cannot be {value:g}. Give {least} to {most}"
                )
        faults = {
            f"The body is over {LONGEST_BODY} characters. Shorten it, or use upload_kb": (
                len(self.body) > LONGEST_BODY
            ),
            "Write the method in capitals, as in GET or POST": (
                not re.fullmatch(r"[A-Z]+", self.method)
            ),
            "wrk cannot read replies to HEAD. Choose another method": self.method == "HEAD",
            "A pipeline needs its connection kept open. Leave keep_alive true": (
                self.pipeline > 1 and not self.keep_alive
            ),
            "A pipeline is for full load. Leave it out, or rate, pause_ms, burst and upload_kb": (
                self.pipeline > 1 and (self.is_paced or self.upload_kb)
            ),
            "Give only one of rate, pause_ms and burst": (
                sum(map(bool, (self.rate, self.pause_ms, self.burst))) > 1
            ),
            "An mtu under 576 is too small for TCP. Give 576 or more": 0 < self.mtu < 576,
            f"There is no objective {self.objective[:40]!r}. Use {', '.join(OBJECTIVES)}": (
                self.usual_objective not in OBJECTIVES
            ),
            "At a fixed rate both servers serve that rate. Use the objective p50, p99 or cpu": (
                self.rate and self.objective == "rate"
            ),
        }
        for message, wrong in faults.items():
            if wrong:
                raise ValueError(message)


class Traffic(TrafficParameters):
    """In an experiment, only the fields that are given replace the run's."""

    name: str = "full-load"
    about: str = Field("", max_length=200)  # to end a sentence: "for far clients on a lossy path"
    duration: float = Field(2, gt=0)
    warmup: float = 0  # seconds, if more than the profile's
    headers: dict[str, str] = {}
    mix: list[tuple[float, str, str]] = []  # weight, method and path; in place of one request
    client_burn: int = 0  # turns of a Lua loop in each request, to starve wrk on purpose

    @property
    def kind(self) -> str:
        """Its name. Full load that was changed by parameters goes by what it then amounts to."""
        if self.name != "full-load":
            return self.name
        if self.has_path or self.is_paced:
            return "own"
        return (
            "churn" if not self.keep_alive else "light-load" if self.connections == 1 else self.name
        )

    @property
    def in_words(self) -> str:
        """To end a sentence."""
        usual = "at full load" if self.kind == "full-load" else "under your own traffic"
        return self.about or usual

    def header(self, name: str) -> str:
        return next((v for k, v in self.headers.items() if k.lower() == name.lower()), "")

    @property
    def tls_name(self) -> str:
        """The Host without its port. Empty if that is an address, which TLS may not name."""
        name = (self.header("Host") or "localhost").partition(":")[0]
        return "" if re.fullmatch(r"\[.*|[\d.]*", name) else name

    def under(self, *changes: "Traffic | None") -> "Traffic":
        """With the fields that each of these was given."""
        given = (each.model_dump(exclude_unset=True) for each in changes if each)
        return self.model_copy(update={k: v for fields in given for k, v in fields.items()})


class Layout(Declared):
    """Requests at a fixed rate, with one slow request for every hundred, over several servers."""

    rate: int = Field(ge=100, le=1_000_000)  # ordinary requests a second, from all clients
    slow_ms: int = Field(0, ge=0, le=1000)  # 0 sends no slow requests
    clients: int = Field(1, ge=1, le=64)
    servers: int = Field(1, ge=1, le=16)  # in each tier
    tiers: int = Field(1, ge=1, le=2)
