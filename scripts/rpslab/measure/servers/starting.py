"""Starting a server's services and then the server, each until it listens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from rpslab.errors import LabError
from rpslab.masking import program_in
from rpslab.measure.hosts.host import Job, quote
from rpslab.measure.hosts.process import Process
from rpslab.measure.servers.base import Server, fill
from rpslab.measure.servers.running import (
    ALL_DESCRIPTORS,
    RunningServer,
    allowing,
    check_alive,
    failure,
    under_policy,
)
from rpslab.measure.targets.base import Endpoint
from rpslab.model.setting import Setting

FEWEST_CPUS_TO_SPLIT = 4
_LOOPBACK = re.compile(r"127\.|\[::1\]|\[::ffff:127\.")
_IPV6_ONLY = re.compile(r"\[(?!::ffff:)")  # ss shows a socket that takes both kinds as *
# Logs are appended to, so one can be cut while it is written. A pipe would slow its writer.
# Starting a program stalls a server for a millisecond or more, which would show in its p99. So
# this sleeps by reading a pipe that stays empty, and starts nothing while the logs are quiet.
_TRIM_LOGS = """exec 3<> <(:); while :; do read -t 0.5 -u 3; for log in {stem}*.log; do
    [ $log.seen -nt $log ] && continue
    echo >$log.seen
    [ $(wc -c <$log) -gt 1048576 ] && tail -c 16384 $log >$log.end && cat $log.end >$log
done; done"""
_CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost "
    "-days 1 -keyout {key} -out {cert}"
)


def _listeners(port: int) -> str:
    return f"ss -ltnH sport = :{port} | awk '{{ print $4 }}'"


def _shared_out(server: Server, endpoint: Endpoint) -> tuple[Endpoint, Endpoint]:
    """The server's CPUs, and its services'."""
    if not server.services or len(endpoint.cpus) < FEWEST_CPUS_TO_SPLIT:
        return endpoint, endpoint
    half = len(endpoint.cpus) // 2
    return replace(endpoint, cpus=endpoint.cpus[:half]), replace(
        endpoint, cpus=endpoint.cpus[half:]
    )


@dataclass(frozen=True)
class _Launch:
    """One arm's processes, which share an empty folder."""

    server: Server
    folder: str
    settings: Sequence[Setting]

    @property
    def files(self) -> dict[str, str]:
        return {"cert": f"{self.folder}/cert.pem", "key": f"{self.folder}/key.pem"}

    def filled(self, command: str) -> str:
        options = {s.name: quote(s.value) for s in self.settings if s.kind == "option"}
        return fill(command, **self.files | options)

    def prepare(self, endpoint: Endpoint, port: int, commands: str) -> None:
        host, account = endpoint.host, self.server.account(endpoint.host)
        script = f"install -d -o {account.uid} {self.folder} && {_listeners(port)}"
        if not self.server.announces or self.server.services:  # jsond's own log stays short
            loop = quote(_TRIM_LOGS.format(stem=self.folder))
            trim = host.journal.tracked("the log's trimmer", f"exec bash -c {loop}")
            script += f"; ({trim} </dev/null >/dev/null 2>&1 &)"
        if host.run(script).strip():
            raise LabError(
                f"Port {port} on {host.name} is in use. Choose another with `-p port N`."
            )
        if self.files["cert"] in commands:
            make = account.wrap(_CERTIFICATE.format(**self.files))
            host.run(make, doing="make a certificate for {cert} with openssl")
        if secrets := self.server.secrets:
            lines = (f"export {name}={quote(value)}\n" for name, value in secrets.items())
            host.write(f"{self.folder}.env", "".join(lines), owner=account)

    def start(
        self, endpoint: Endpoint, what: str, command: str, stem: str, policy: str = ""
    ) -> Process:
        launch = (
            f"taskset -c {endpoint.cpu_list} {self.server.account(endpoint.host).wrap(command)}"
        )
        launch = under_policy(policy, launch) if policy else launch
        secrets = f". {self.folder}.env; " * bool(self.server.secrets)
        script = f"{ALL_DESCRIPTORS}; {secrets}cd {quote(self.folder)} && exec {launch}"
        return Process.start(endpoint.host, what, allowing(policy) + script, self.folder + stem)

    def service(self, endpoint: Endpoint, number: int, command: str) -> tuple[str, Process]:
        name = program_in(command)
        process = self.start(endpoint, f"the service {name}", command, f"-service-{number}")
        own = f"""$({process.family_script} | awk '{{ printf "pid=%s,|", $1 }}')pid=0,"""
        listens = _once(self.server, process, f'ss -ltxpH | grep -E "{own}"')
        check_alive(self.server, process, f"The service {name}", "as it started")
        if not listens:
            what = f"did not listen on a TCP port or a Unix socket {_in_time(self.server)}"
            raise failure(self.server, process, f"The service {name} {what}")
        return name, process


def _in_time(server: Server) -> str:
    return f"within {server.start_seconds:g} s. Allow longer with `-p start_seconds N`."


def _once(server: Server, process: Process, ready: str) -> str:
    """What `ready` prints once it succeeds. Nothing, if the process ends or time runs out."""
    wait = f"until {ready} || {process.ended_script}; do sleep 0.01; done"
    script = f"timeout {server.start_seconds:g} sh -c {quote(wait)}"
    return process.host.execute(script, timeout=server.start_seconds + 60).output


def start_server(
    server: Server,
    endpoint: Endpoint,
    port: int,
    settings: Sequence[Setting],
    scheme: str = "http",
    arm: str = "",
) -> RunningServer:
    """Returns once it listens."""
    endpoint, behind = _shared_out(server, endpoint)
    launch = _Launch(server, endpoint.scratch("server"), settings)
    command = launch.filled(server.command(endpoint, port, settings))
    commands = [
        fill(launch.filled(each), workers=len(behind.cpus))
        for each in server.service_commands(endpoint)
    ]
    launch.prepare(endpoint, port, " ".join([command, *commands]))
    services = [launch.service(behind, number, each) for number, each in enumerate(commands, 1)]
    policy = next((setting.value for setting in settings if setting.kind == "scheduler"), "")
    process = launch.start(endpoint, f"the server {server.name}", command, "", policy)
    url = f"{scheme}://{endpoint.address}:{port}"
    running = RunningServer(
        server, process, server.shown(server.start, command), url, services, arm=arm
    )
    return replace(running, flags=_await_listening(running))


def _await_listening(running: RunningServer) -> dict[str, str]:
    """Returns the flags that the server announces."""
    process, port, announces = running.process, running.port, running.server.announces
    ready = f"grep -qs {quote(announces)} {process.files}.log && " * bool(announces)
    jobs: list[Job] = [
        partial(_once, running.server, process, f"{ready}{_listeners(port)} | grep ."),
        process.exit_status,
        process.log if announces else str,
    ]
    listening, status, log = process.host.at_once(jobs)
    addresses, machine = listening.split(), process.host.machine
    if not addresses and status in (None, "0") and machine.run(_listeners(port)).strip():
        raise running.failure(
            f"did not listen in the lab's network namespace, but port {port} is open outside it. "
            "If Docker or systemd started the server there, start it yourself, and give `--url`."
        )
    if status is not None or not addresses or running.services:
        running.check_alive("as it started")
    if not addresses:
        raise running.failure(
            f"did not listen on port {port} {_in_time(running.server)} Or put {{port}} in its "
            "command, or name the port that it uses with `-p port N`."
        )
    if all(map(_LOOPBACK.match, addresses)):
        raise LabError(
            f"{running.name} listens on {addresses[0]} only, where the client cannot "
            "reach it. Put {host} in its command as the address to bind, or bind 0.0.0.0."
        )
    reachable = [each for each in addresses if not _LOOPBACK.match(each)]
    if running.url.count(":") == 2 and all(map(_IPV6_ONLY.match, reachable)):
        raise LabError(
            f"{running.name} listens on IPv6 only ({reachable[0]}), and the client uses IPv4. "
            "Put {host} in its command as the address to bind, or bind 0.0.0.0."
        )
    line = re.search(rf"^{announces} (.*)", log, re.MULTILINE)
    return dict(re.findall(r"(\S+?)=(\S*)", line[1])) if line else {}
