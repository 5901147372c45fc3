"""Servers other than jsond: a command, or a folder with a manifest (a rival, or the user's)."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rpslab.errors import LabError
from rpslab.masking import program_in
from rpslab.measure.hosts.host import quote
from rpslab.measure.servers.attached import Attached
from rpslab.measure.servers.base import Server, fill, warmup_of
from rpslab.measure.servers.building import build, digest_of
from rpslab.measure.servers.identity import keyed_digest, named_files
from rpslab.measure.servers.jsond import Jsond
from rpslab.measure.targets.base import Endpoint
from rpslab.model.options import Options
from rpslab.model.setting import Setting, layered
from rpslab.root import is_bundled, lab_root
from rpslab.store.scrub import request_secrets
from rpslab.user_text import read_toml

MANIFEST = "server.toml"
LARGEST_UPLOAD_MB = 200
_NOT_SOURCES = {".git", ".venv", "__pycache__", "node_modules", "target"}


def _filled(template: str, endpoint: Endpoint, port: int, settings: Sequence[Setting]) -> str:
    tried = {each.name: quote(each.value) for each in settings if each.kind == "option"}
    return fill(
        template, **{"host": endpoint.address, "port": port, "workers": len(endpoint.cpus)} | tried
    )


def anchored(command: str) -> str:
    """The command with its relative paths made absolute, since it runs in an empty folder."""

    def absolute(word: re.Match[str]) -> str:
        path = Path(word[0])
        names_a_file = path.exists() if "/" in word[0] else bool(path.suffix) and path.is_file()
        return quote(path.absolute()) if names_a_file else word[0]

    return re.sub(r"(?<!\S)[\w.][\w./+-]{0,200}(?!\S)", absolute, command)


class Command(Server):
    def __init__(self, template: str, duet: bool) -> None:
        self.start, self.private, self.duet = template, (template,), duet
        self.name = program_in(template)
        self.warmup = warmup_of(self.name)

    def command(self, endpoint: Endpoint, port: int, settings: Sequence[Setting]) -> str:
        return _filled(self.start, endpoint, port, settings)

    def digest(self, endpoint: Endpoint, settings: Sequence[Setting]) -> str:
        return keyed_digest(self.start, named_files(endpoint.host, self.start))


class ServiceManifest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    start: str = Field(min_length=1)


class ServerManifest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    start: str = Field(min_length=1)
    build: str = ""
    language: str = ""
    toolchain: list[str] = []
    install: dict[str, str] = {}  # by package manager
    warmup: float = Field(0, ge=0, le=600)
    duet: bool = False
    services: list[ServiceManifest] = []


def read_manifest(folder: Path) -> ServerManifest:
    path = folder / MANIFEST
    try:
        return ServerManifest.model_validate(read_toml(path))
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"it has a fault in `{'.'.join(map(str, fault['loc']))}`: {fault['msg']}."
    except LabError as error:
        cause = str(error)
    raise LabError(f"Cannot use {path}: {cause} docs/own-server.md shows what it should hold.")


class Folder(Server):
    def __init__(self, folder: Path, duet: bool = False) -> None:
        self.folder = folder.resolve()
        self.manifest = read_manifest(self.folder)
        self.name = re.sub(r"[^\w.+-]", "-", self.folder.name)
        self.start = self.manifest.start
        self.duet, self.warmup = duet or self.manifest.duet, self.manifest.warmup
        self.service_starts = tuple(service.start for service in self.manifest.services)
        self.private = () if is_bundled(self.folder) else (self.start, *self.service_starts)
        self.files = [
            path
            for path in self.folder.rglob("*")
            if _NOT_SOURCES.isdisjoint(path.relative_to(self.folder).parts) and path.is_file()
        ]
        if sum(path.stat().st_size for path in self.files) > LARGEST_UPLOAD_MB * 10**6:
            raise LabError(
                f"{folder} holds over {LARGEST_UPLOAD_MB} MB, too much to copy to a host. "
                "Keep only the server's sources in it."
            )
        self._built: dict[str, str] = {}

    def obstacle(self, endpoint: Endpoint) -> str:
        host = endpoint.host
        for program in self.manifest.toolchain:
            if not host.succeeds(host.person.wrap(f"command -v {quote(program)}")):
                fix = self.manifest.install.get("dnf" if host.has("dnf") else "apt")
                return f"{self.name} needs {program}" + (
                    f": install it with `{fix}`" if fix else ""
                )
        return ""

    def command(self, endpoint: Endpoint, port: int, settings: Sequence[Setting]) -> str:
        host, machine = endpoint.host, endpoint.host.machine
        if machine.name not in self._built:
            # On the machine itself, not in a namespace: a build may need its registry.
            script = self.manifest.build or ":"
            built = build(machine, host.person, self.name, self.folder, self.files, script)
            self._built[machine.name] = built
        start = _filled(self.manifest.start, endpoint, port, settings)
        return fill(start, dir=self._built[machine.name])

    def service_commands(self, endpoint: Endpoint) -> list[str]:
        built = self._built[endpoint.host.machine.name]
        return [fill(each, dir=built) for each in self.service_starts]

    def digest(self, endpoint: Endpoint, settings: Sequence[Setting]) -> str:
        digest = digest_of(self.folder, self.files)
        return digest if is_bundled(self.folder) else keyed_digest(digest)


def rival_names() -> list[str]:
    return sorted(path.parent.name for path in lab_root().glob(f"server/rivals/*/{MANIFEST}"))


def named_server(name: str) -> Server:
    if name == "jsond":
        return Jsond(lab_root() / "server")
    if (
        re.fullmatch(r"[\w-]+", name)
        and (example := lab_root() / "server/examples" / name).is_dir()
    ):
        return Folder(example)
    known = ["jsond", *rival_names()]
    if name not in known:
        near = difflib.get_close_matches(name, known, 1)
        hint = f"Did you mean {near[0]}?" if near else f"The lab has {', '.join(known)}."
        raise LabError(f"There is no server {name!r}. {hint} For your own, use --server-cmd.")
    return Folder(lab_root() / "server/rivals" / name)


def command_server(template: str, options: Options, duet: bool) -> Server:
    if not template.strip():
        raise LabError("The server command is empty. Give the command that starts the server.")
    command = anchored(template) if options.can.on_this_machine else template
    return _accompanied(Command(command, duet), options)


def _accompanied(server: Server, options: Options) -> Server:
    """With the services, secrets and options that the run's parameters add."""
    more = [line.strip() for line in options.services.splitlines() if line.strip()]
    if more and not options.duet:
        server.duet = False  # two copies of a service may share its files
    added = tuple(map(anchored, more) if options.can.on_this_machine else more)
    server.service_starts += added
    server.private = () if options.store_in_full else server.private + added
    server.request_secrets = tuple(request_secrets(options.load, *options.traffics))
    places = {path: f" (request {n})" for n, (_, _, path) in enumerate(options.load.mix, 1)}
    server.private_paths = {path: places.get(path, "") for path in options.private_paths}
    server.secrets, server.start_seconds = options.secret_values, options.start_seconds
    for name, (today, *_) in options.tries.items():
        in_command = f"{{{name}}}" in " ".join([server.start, *server.service_starts])
        if server.start and not in_command:
            raise LabError(f"Nothing would change with {name}. Put {{{name}}} in the command.")
        kind = "server-flag" if isinstance(server, Jsond) and not in_command else "option"
        server.stock = tuple(layered(server.stock, [Setting(kind=kind, name=name, value=today)]))
    return server


def server_names(options: Options) -> list[str]:
    """Only a chapter that measures an article's ladder takes more than one."""
    names = options.server.replace(",", " ").split() or [options.server]
    return ["jsond", *rival_names()] if "all" in names else list(dict.fromkeys(names))


def choose_server(options: Options) -> Server:
    if options.url:
        return _accompanied(Attached(options.url, options.restart_cmd.strip()), options)
    if options.server_cmd:
        return command_server(options.server_cmd, options, options.duet)
    if options.server_dir:
        return _accompanied(Folder(Path(options.server_dir).expanduser(), options.duet), options)
    first, *_ = map(named_server, server_names(options))
    return _accompanied(first, options)
