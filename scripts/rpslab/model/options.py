"""The parameters that every chapter takes, checked before anything runs."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import (
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from rpslab.errors import LabError
from rpslab.masking import masked_path
from rpslab.model.abilities import Abilities, abilities_of
from rpslab.model.request_mix import read_mix
from rpslab.model.traffic import PATH_PARAMETERS, Traffic, TrafficParameters, checked_path
from rpslab.model.traffic_files import read_traffic
from rpslab.root import is_bundled

MOST_SETUPS = 99
SHORTEST_SECRET = 6  # a shorter one cannot be told from ordinary text
_FILLED_IN = ("host", "port", "dir", "cert", "key")  # by the lab, in a server's command
MAY_HOLD_SECRETS = {
    *("server_cmd", "services", "secrets", "path", "headers", "body", "expect_body"),
    *PATH_PARAMETERS.values(),
}
NO_RUN = "published"  # the value of `replay` that shows only the articles' figures


@dataclass(frozen=True)
class Effort:
    """What a profile spends on one comparison."""

    setups: int
    interleaved_setups: int
    duration: int
    warmup: float


EFFORTS = {
    "smoke": Effort(setups=2, interleaved_setups=1, duration=1, warmup=0.1),
    "quick": Effort(setups=8, interleaved_setups=6, duration=2, warmup=0.2),
    "full": Effort(setups=12, interleaved_setups=12, duration=10, warmup=2),
}


class Options(TrafficParameters):
    """docs/commands.md says what each one means."""

    target: str = "local"  # measure/targets/choose.py knows them
    profile: Literal["smoke", "quick", "full"] = "quick"
    data: str = ""
    run: str = Field("", pattern=r"^(run-[\w-]{1,80})?$")
    server: str = "jsond"
    replay: str = ""
    label: str = Field("", max_length=200)
    consent: str = ""
    variants: bool = True
    continues: str = Field("", pattern=r"^(run-[\w-]{1,80})?$")
    start_from: Literal["", "host", "articles"] = ""  # targets/choose.py has the default
    article: Literal["fei", "richards", "both"] = "fei"

    tune_from: list[str] = []
    tune_try: list[str] = []
    tune_rounds: bool = False
    guard_light_load: float | Literal["off"] = 5
    guard_p99: float | Literal["off"] = 10
    traffic: list[str] = []  # names or files
    large_path: str = ""
    huge_path: str = ""
    upload_path: str = ""
    fail_below: float | None = Field(None, ge=0, lt=100)

    generator: str = ""  # measure/load/kinds.py knows them
    duration: int = Field(0, ge=0, le=600)
    setups: int = Field(0, ge=0, le=MOST_SETUPS)
    server_cmd: str = ""
    server_dir: str = ""
    duet: bool = False
    port: int = Field(8080, ge=1, le=65535)
    services: str = ""  # one command on each line
    secrets: str = ""
    store_in_full: bool = False
    requests: str = ""
    headers: str = Field("", max_length=16_384)

    hosts: str = ""
    server_host: str = ""
    client_hosts: str = ""
    address: str = ""

    @field_validator(
        "connections", "duration", "setups", "pipeline", "port", "expect_status", mode="before"
    )
    @classmethod
    def _not_a_truth_value(cls, value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("Input should be a whole number")
        return value

    @field_validator("tune_from", "tune_try", "traffic", mode="before")
    @classmethod
    def _one_on_each_line(cls, value: object) -> object:
        """papermill's -p cannot pass a list."""
        is_text = isinstance(value, str)
        return list(filter(None, map(str.strip, str(value).splitlines()))) if is_text else value

    @field_validator(*PATH_PARAMETERS.values())
    @classmethod
    def _a_path_or_none(cls, value: str) -> str:
        return value and checked_path(value)

    @field_validator("guard_light_load", "guard_p99", mode="before")
    @classmethod
    def _a_limit(cls, value: object) -> object:
        if str(value).lower() in ("off", "false", "none"):
            return "off"
        if not re.fullmatch(r"\d{1,4}(\.\d+)?%?", str(value)):
            raise ValueError("Give the percent that it allows, or off to lift it")
        return float(str(value).rstrip("%"))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum([self.server != "jsond", bool(self.server_cmd), bool(self.server_dir)]) > 1:
            raise ValueError("Give only one of server, server_cmd and server_dir")
        self.check()
        _parse_headers(self.headers)
        return self

    @model_validator(mode="after")
    def _all_have_an_effect(self) -> Self:
        idle: dict[str, str] = {}
        if self.target != "ssh":
            idle |= dict.fromkeys(("server_host", "client_hosts"), "it is for the ssh target")
        if self.target != "local":
            idle["start_from"] = "a real host is measured as it is found"
        if self.target == "local":
            idle |= dict.fromkeys(("hosts", "address"), "the local target starts its own server")
        elif self.target in ("ssh", "aws"):
            idle["duet"] = "a real host holds one server at a time"
        if self.requests:
            idle |= dict.fromkeys(("path", "method"), "the file in `requests` gives each request")
        for name in sorted(idle.keys() & self.changed().keys()):
            raise ValueError(
                f"The parameter {name} would have no effect: {idle[name]}. Leave it out"
            )
        return self

    @property
    def can(self) -> Abilities:
        return abilities_of(self.target)

    @property
    def effort(self) -> Effort:
        return EFFORTS[self.profile]

    @property
    def load(self) -> Traffic:
        shared = self.model_dump(include=set(TrafficParameters.model_fields))
        duration = self.duration or self.effort.duration
        mix = read_mix(self.requests) if self.requests else []
        return Traffic(**shared, headers=_parse_headers(self.headers), duration=duration, mix=mix)

    @property
    def traffics(self) -> list[Traffic]:
        """What each traffic that was asked for changes in `load`. A parameter that was given wins
        over a file's key, except that a traffic of large replies keeps its own path."""
        found = []
        for kind in map(read_traffic, self.traffic):
            own = self.changed().keys() & TrafficParameters.model_fields.keys()
            if kind.path in PATH_PARAMETERS and self.path_for(kind.path):
                own -= {"path", "method"}
            found.append(Traffic(**kind.model_dump(exclude_unset=True, exclude=own)))
            try:
                self.load.under(found[-1]).check()
            except ValueError as error:
                raise LabError(f"With the traffic {kind.name}: {error}.") from None
        if len({each.name for each in found}) < len(found):
            raise LabError("Two of the traffics have one name. Give each once, or rename a file.")
        return found or [Traffic()]

    def path_for(self, placeholder: str) -> str:
        """Very large replies fall back on large ones."""
        given: str = getattr(self, PATH_PARAMETERS[placeholder])
        return given or (self.large_path if placeholder == "{huge}" else "")

    @property
    def private_paths(self) -> list[str]:
        """Those of the user's requests that are stored only in outline."""
        mix = [] if is_bundled(self.requests) else [path for _, _, path in self.load.mix]
        own = [getattr(self, name) for name in ("path", *PATH_PARAMETERS.values())]
        own += [each.path for each in self.traffics if each.path not in PATH_PARAMETERS]
        paths = [] if self.store_in_full else [*own, *mix]
        return [path for path in paths if masked_path(path) != path]

    @property
    def secret_values(self) -> dict[str, str]:
        """The variables that `secrets` names, from this process's environment."""
        names = self.secrets.replace(",", " ").split()
        for number, name in enumerate(names, 1):
            # It is not repeated, since it may be the secret itself.
            if not (name.isidentifier() and len(os.environ.get(name, "")) >= SHORTEST_SECRET):
                raise LabError(
                    f"Name {number} in secrets is not a variable with {SHORTEST_SECRET} characters "
                    "or more. Export the secret, and give only its variable's name."
                )
        return {name: os.environ[name] for name in names}

    @property
    def tries(self) -> dict[str, list[str]]:
        """Each option's values. The first is today's."""
        found: dict[str, list[str]] = {}
        for line in self.tune_try:
            name, _, listed = (part.strip() for part in line.partition("="))
            values = list(dict.fromkeys(" ".join(each.split()) for each in listed.split(",")))
            if not re.fullmatch(r"[A-Za-z_][\w-]*", name, re.ASCII) or len(values) < 2:
                raise LabError(
                    f"Cannot try {line[:60]!r}. Give a name, today's value and another, "
                    "as in --try threads=4,16."
                )
            if name in (*found, *_FILLED_IN) or not listed.isprintable():
                raise LabError(f"Cannot try {name}: that name is taken, or a value is not text.")
            found[name] = values
        return found

    def warmup(self, *needed: float) -> float:
        """Seconds of load before a trial, for servers that need this much. Smoke skips theirs."""
        return max(self.effort.warmup, 0, *(() if self.profile == "smoke" else needed))

    def consents_to(self, what: str) -> bool:
        """`all` covers every round. A reboot is agreed to only by name."""
        given = self.consent.replace(",", " ").split()
        return what in given or ("all" in given and what != "reboot")

    def changed(self) -> dict[str, object]:
        return self.model_dump(exclude_defaults=True)


def _parse_headers(text: str) -> dict[str, str]:
    headers = {}
    for number, line in enumerate(filter(str.strip, text.splitlines()), 1):
        header = re.fullmatch(r"\s*([\w!#$%&'*+.^`|~-]+):\s*(.*?)\s*", line, re.ASCII)
        if not header:  # the line itself may be a secret, so it is not repeated
            raise ValueError(f"Header {number} is not `Name: value`. Give one header a line")
        headers[header[1]] = header[2]
    return headers


def parse_options(given: Mapping[str, object]) -> Options:
    for name in given.keys() - Options.model_fields.keys():
        near = difflib.get_close_matches(name, Options.model_fields, 1)
        hint = f"Did you mean {near[0]}?" if near else f"Use {', '.join(Options.model_fields)}."
        raise LabError(f"There is no parameter {name!r}. {hint}")
    try:
        return Options.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ")
        if not fault["loc"]:
            raise LabError(f"{message}.") from None
        name = str(fault["loc"][0])
        shown = "that" if name in MAY_HOLD_SECRETS else repr(fault["input"])[:60]
        raise LabError(f"The parameter {name} cannot be {shown}. {message}.") from None
