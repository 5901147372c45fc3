"""Which machines a run uses: from flags, or from a small TOML file."""

import difflib
import ipaddress
import json
import re
from dataclasses import dataclass, fields, replace
from pathlib import Path

from rpslab.errors import LabError
from rpslab.user_text import read_toml

EXAMPLE = 'server = "admin@bench-1"\nclients = ["admin@bench-2"]'
MOST_CLIENTS = 64
# No leading dash, which ssh would take for an option.
_DESTINATION = re.compile(r"(ssh://)?(\w[\w.+@-]*@)?(\w[\w.-]*|\[[\da-f:]+\])(:\d{1,5})?", re.A)


@dataclass(frozen=True)
class Inventory:
    server: str
    clients: tuple[str, ...]
    address: str | None = None  # where load goes; else the server's private address
    ssh_config: str | None = None  # used in place of ~/.ssh/config
    disposable: bool = False  # the machines exist for this run alone, so only reboots need consent
    turns: str | None = None  # a lock file: the runs that name it share the clients, in turns

    def __post_init__(self) -> None:
        if not 1 <= len(self.clients) <= MOST_CLIENTS:
            raise LabError(f"Name from 1 to {MOST_CLIENTS} clients, the hosts that run wrk.")
        for name in (self.server, *self.clients):
            if not isinstance(name, str) or not _DESTINATION.fullmatch(name):
                raise LabError(
                    f"{name!r} is not a host. Write [USER@]HOST[:PORT], or a name from "
                    "~/.ssh/config, which is also the place for keys and other options."
                )
        if len(set(self.clients)) != len(self.clients):
            raise LabError("A client is named twice. Name each one once.")
        if self.address is not None and not _is_ipv4(self.address):
            raise LabError(f"address is {self.address!r}. Give the server's IPv4 address.")
        if not isinstance(self.disposable, bool):
            raise LabError("disposable must be true or false, without quotes.")
        if self.ssh_config is not None and not Path(self.ssh_config).is_file():
            raise LabError(f"ssh_config names {self.ssh_config}, which is not a file.")
        if self.turns is not None and not Path(self.turns).is_file():
            raise LabError(f"turns names {self.turns}, which is not a file. Create it, empty.")

    @classmethod
    def read(cls, path: Path) -> "Inventory":
        try:
            given = read_toml(path)
        except LabError as error:
            raise LabError(f"{path}: {error} A hosts file looks like:\n{EXAMPLE}") from None
        try:
            return cls._parse(given, path.parent)
        except LabError as error:
            raise LabError(f"{path}: {error}") from None

    @classmethod
    def _parse(cls, given: dict[str, object], folder: Path) -> "Inventory":
        known = [field.name for field in fields(cls)]
        for key in given:
            if key not in known:
                near = difflib.get_close_matches(key.lower(), known, 1)
                hint = f"Did you mean {near[0]}?" if near else f"The keys are {', '.join(known)}."
                raise LabError(f"{key!r} is not a key. {hint}")
        if "server" not in given or "clients" not in given:
            raise LabError(f"It needs a server and clients:\n{EXAMPLE}")
        clients = given["clients"]
        given["clients"] = tuple(clients) if isinstance(clients, list) else (clients,)
        for key in given.keys() & {"ssh_config", "turns"}:
            given[key] = str((folder / Path(str(given[key])).expanduser()).resolve())
        return cls(**given)  # type: ignore[arg-type]  # __post_init__ checks the types

    def write(self, path: Path) -> Path:
        config = self.ssh_config and str(Path(self.ssh_config).resolve())
        values = vars(replace(self, ssh_config=config))
        # JSON's strings, lists and booleans are TOML too.
        lines = [f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in values.items() if v]
        path.write_text("".join(lines), encoding="utf-8")
        return path


def _is_ipv4(value: object) -> bool:
    try:
        return isinstance(value, str) and bool(ipaddress.IPv4Address(value))
    except ValueError:
        return False
