"""What the clients do, and the path that they come over."""

import re
from typing import Literal

from pydantic import Field, field_validator

from rpslab.model.setting import Declared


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
    method: str = "GET"
    path: str = "/json"
    body: str = ""
    expect_status: int = 200
    expect_body: str = ""
    delay_ms: float = 0
    loss_percent: float = 0

    @field_validator("path")
    @classmethod
    def _a_path(cls, value: str) -> str:
        return checked_path(value)


class Traffic(TrafficParameters):
    """In an experiment, only the fields that are given replace the run's."""

    duration: float = Field(2, gt=0)
    warmup: float = 0  # seconds, if more than the profile's
    headers: dict[str, str] = {}
    mix: list[tuple[float, str, str]] = []  # weight, method and path; in place of one request
    client_burn: int = 0  # turns of a Lua loop in each request, to starve wrk on purpose

    def under(self, *changes: "Traffic | None") -> "Traffic":
        """With the fields that each of these was given."""
        given = (each.model_dump(exclude_unset=True) for each in changes if each)
        return self.model_copy(update={k: v for fields in given for k, v in fields.items()})

    @property
    def has_path(self) -> bool:
        """Whether the lab must put something between the clients and the server."""
        return bool(self.delay_ms or self.loss_percent)


class Layout(Declared):
    """Requests at a fixed rate, with one slow request for every hundred, over several servers."""

    rate: int = Field(ge=100, le=1_000_000)  # ordinary requests a second, from all clients
    slow_ms: int = Field(0, ge=0, le=1000)  # 0 sends no slow requests
    clients: int = Field(1, ge=1, le=64)
    servers: int = Field(1, ge=1, le=16)  # in each tier
    tiers: int = Field(1, ge=1, le=2)
