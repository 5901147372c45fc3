"""Getting new instances ready, all at once: the lab's tools, and the servers' toolchains."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from rpslab.errors import LabError
from rpslab.measure.hosts.host import ConnectionLost, Host, quote
from rpslab.measure.hosts.packages import (
    CLIENT_TOOLS,
    PACED_LIBRARIES,
    SERVER_TOOLS,
    install,
    provide,
)
from rpslab.measure.hosts.ssh import SshHost
from rpslab.measure.load.oha import NEEDS as OHA_NEEDS
from rpslab.measure.servers.base import Server
from rpslab.measure.servers.custom import Folder
from rpslab.measure.targets.aws.stack import Say
from rpslab.measure.targets.inventory import Inventory
from rpslab.measure.targets.ssh import SshTarget
from rpslab.threads import in_background

_UNPACKAGED = {"h2o-devel": "Amazon Linux 2023 does not package h2o"}
# nginx and njs must come from one source, and only nginx's own has njs.
_NGINX_REPOSITORY = """cat >/etc/yum.repos.d/nginx.repo <<'END'
[nginx-stable]
name=nginx.org
baseurl=https://nginx.org/packages/amzn/2023/$basearch/
gpgcheck=1
gpgkey=https://nginx.org/keys/nginx_signing.key
priority=9
END
"""
# Red Hat's family builds Go without these, and then it cannot fetch the version in a go.mod.
_GO_DEFAULTS = "go env -w GOPROXY=https://proxy.golang.org,direct GOSUMDB=sum.golang.org"
_RELEASE = "rpm -q system-release --qf '%{VERSION}'"
_VERSIONS = "rpm -qa --qf '%{NAME} %{VERSION}-%{RELEASE}\\n'"


def _dnf_command(server: Server) -> str:
    return server.manifest.install.get("dnf", "") if isinstance(server, Folder) else ""


def unavailable(server: Server) -> str:
    """Why the lab's instances could not run this server; empty if they should."""
    wanted = _dnf_command(server).split()
    return next((why for package, why in _UNPACKAGED.items() if package in wanted), "")


def equip(
    hosts_files: Sequence[Path], servers: Sequence[Server], generators: Collection[str], say: Say
) -> tuple[list[Path], dict[str, str]]:
    """Returns the hosts files whose server is ready, and why each other is not."""
    inventories = {file: Inventory.read(file) for file in hosts_files}
    shared = inventories[hosts_files[0]]
    say("Installing and building on all instances")
    clients = [
        in_background(partial(_equip_client, name, shared.ssh_config, generators))
        for name in shared.clients
    ]
    hosts: dict[Path, SshHost] = {}
    failures = {}

    def on_each(files: Sequence[Path], job: Callable[[Path], object]) -> None:
        for file, done in [(file, in_background(partial(job, file))) for file in files]:
            try:
                done.result()
            except LabError as error:
                hosts.pop(file, None)
                failures[f"Preparing {file.stem}"] = str(error)
                say(f"{file.stem} could not be prepared: {error}")

    def connect(file: Path) -> None:
        hosts[file] = SshHost(inventories[file].server, shared.ssh_config)

    releases: set[str] = set()
    versions: dict[Path, str] = {}
    on_each(hosts_files, connect)
    on_each(list(hosts), lambda file: releases.add(hosts[file].run(_RELEASE)))
    on_each(list(hosts), lambda file: _equip_server(hosts[file], max(releases), servers, say))
    if "messages" in generators:
        xxhash = "dnf -q -y install xxhash-devel || :"  # without it, that sweep says what it lacks
        on_each(list(hosts), lambda file: install(hosts[file], "xxhash", "false", xxhash))
    on_each(list(hosts), lambda file: versions.update({file: hosts[file].run(_VERSIONS)}))
    if unequal := differing_packages(list(versions.values())):
        say(f"Warning: the servers have different versions of {', '.join(unequal)}.")
    for client in clients:
        client.result()
    on_each(list(hosts), lambda file: _build(inventories[file], servers))
    return [file for file in hosts_files if file in hosts], failures


def _equip_client(name: str, ssh_config: str | None, generators: Collection[str]) -> None:
    host = SshHost(name, ssh_config)
    provide(host, CLIENT_TOOLS)
    if "paced" in generators:
        provide(host, PACED_LIBRARIES)
    if any("oha" in each for each in generators):
        install(host, "what builds oha", **OHA_NEEDS)


def _equip_server(host: Host, release: str, servers: Sequence[Server], say: Say) -> None:
    # A release of Amazon Linux fixes every package's version, on both architectures.
    host.run(f"echo {quote(release)} >/etc/dnf/vars/releasever")
    provide(host, SERVER_TOOLS)
    for command, server in {_dnf_command(s): s for s in servers if _dnf_command(s)}.items():
        packages = command.split()
        repository = _NGINX_REPOSITORY if "nginx-module-njs" in packages else ""
        try:
            install(host, f"the toolchain of {server.name}", apt="false", dnf=repository + command)
            if "golang" in packages:
                host.run(host.person.wrap(_GO_DEFAULTS), doing="configure Go")
        except ConnectionLost:
            raise
        except LabError as error:
            say(str(error))  # the run skips what needed it, and goes on with the rest


def _build(inventory: Inventory, servers: Sequence[Server]) -> None:
    """Now, so that a slower compiler does not put one instance's trials in other minutes."""
    target = SshTarget(inventory, "aws")
    with target.session(), target.testbed() as bed:
        for server in servers:
            with suppress(LabError):  # the run meets the same failure, and stores why
                server.command(bed.server, 0, server.stock)


def differing_packages(listings: Sequence[str]) -> list[str]:
    """Those that every host has, in more than one version."""
    hosts = [dict(line.split() for line in sorted(text.splitlines())) for text in listings]
    common = set.intersection(*map(set, hosts)) if hosts else set()
    return sorted(name for name in common if len({host[name] for host in hosts}) > 1)
