"""A server that is already running, which only the user's own command may restart."""

import re
import time
from collections.abc import Callable, Sequence

from rpslab.errors import LabError
from rpslab.masking import hidden_in, masked_log
from rpslab.measure.hosts.host import quote, tail
from rpslab.measure.servers.base import Server, fill, warmup_of
from rpslab.measure.servers.finding import FoundProcess, NotListening, find_server
from rpslab.measure.servers.identity import keyed_digest
from rpslab.measure.servers.running import RunningServer, failure
from rpslab.measure.targets.base import Endpoint
from rpslab.model.server_url import parse_url
from rpslab.model.setting import Setting

RESTART_SECONDS = 180  # systemd gives a unit 90 s to stop, and 90 s to start
START_LIMIT_SECONDS = 10  # in which systemd, by default, starts a unit five times at most
# A listening socket takes most of these when it is made, and hands them on to its connections.
_READ_AT_START = re.compile(
    r"congestion|audit|option .*|sysfs .*/transparent_hugepage/.*|sysctl fs\.nr_open"
    r"|sysctl net\.core\.(somaxconn|[rw]mem_(default|max)|busy_read|txrehash)"
    r"|sysctl net\.ipv4\.(ip_no_pmtu_disc|tcp_([rw]mem|congestion_control|fastopen|reordering"
    r"|rto_min_us|rto_max_ms))"
)


class Attached(Server):
    name = "your-server"
    is_ours = False

    def __init__(self, url: str, restart: str) -> None:
        self.url, self.start, self.private = parse_url(url), restart, (restart, url)
        self._first: FoundProcess | None = None
        self._digest = ""

    def _as_first_found(self, endpoint: Endpoint) -> FoundProcess:
        if not self._first:
            self._first = found = find_server(endpoint, self.url.port)
            program = endpoint.host.execute(f"sha256sum </proc/{min(found.holders)}/exe").output
            self._digest = keyed_digest(program)
            self.warmup = warmup_of(found.program) if self.start else 0
        return self._first

    def obstacle(self, endpoint: Endpoint) -> str:
        try:
            self._as_first_found(endpoint)
        except NotListening as why:
            return str(why).removesuffix(".")
        return ""

    def command(self, endpoint: Endpoint, port: int, settings: Sequence[Setting]) -> str:
        options = {each.name: quote(each.value) for each in settings if each.kind == "option"}
        return fill(self.start, **options)

    def digest(self, endpoint: Endpoint, settings: Sequence[Setting]) -> str:
        self._as_first_found(endpoint)
        return self._digest

    def cannot_take(self, setting: Setting, scope: str, endpoint: Endpoint | None) -> str:
        if scope == "boot":
            return "it needs a reboot, which would stop the running server"
        if setting.kind == "scheduler":
            return "it is given to a server as it is launched, and the lab does not launch this one"
        of_a_namespace = setting.kind in ("sysctl", "congestion") and scope == "namespace"
        if endpoint and self._as_first_found(endpoint).own_network:
            if setting.kind == "netfilter":
                return "the firewall's rules are what leads to the server's container"
            if of_a_namespace:
                return (
                    "the server's container has a network of its own, which the host's value does "
                    "not reach. Run it with `--network host`"
                )
        if not self.start and _READ_AT_START.fullmatch(setting.key):
            return "the server reads it when it starts, so it is left out: add --restart-cmd"
        return ""

    def under(
        self, endpoint: Endpoint, settings: Sequence[Setting], apply: Callable[[], None]
    ) -> RunningServer:
        """`apply` makes the settings. Every arm restarts it, so that none finds it warmer."""
        process = self._listening(endpoint)
        if self.start:
            # The journal is undone newest first, so this runs once the settings are back.
            as_found = self._restarting(endpoint, self.stock, process.unit)
            endpoint.host.journal.record("restart the server as it was", as_found)
        apply()
        command = self.command(endpoint, self.url.port, settings)
        if self.start:
            script = self._restarting(endpoint, settings, process.unit)
            done = endpoint.host.execute(script, timeout=3 * RESTART_SECONDS)
            if done.status:
                said = masked_log(tail(done.errors), hidden_in(command))
                raise LabError(f"--restart-cmd failed, with status {done.status}.\n{said}".strip())
            process = self._listening(endpoint, process.sockets)
        url = f"{self.url.scheme}://{endpoint.address}:{self.url.port}"
        return _RunningAlready(self, process, self.shown(self.start, command), url)

    def _restarting(self, endpoint: Endpoint, settings: Sequence[Setting], unit: str) -> str:
        """A daemon that the command leaves gets none of our pipes, session or ignored signals."""
        command = quote(self.command(endpoint, self.url.port, settings))
        uncounted = f"systemctl reset-failed {quote(unit)} 2>/dev/null" if unit else ":"
        return f"""trap - INT TERM HUP PIPE; cd /; log=$(mktemp) || exit
            restart() {{
                {uncounted}
                setsid -w timeout {RESTART_SECONDS} sh -c {command} </dev/null >"$log" 2>&1
            }}
            restart; status=$?
            if [ $status != 0 ] && [ -d /run/systemd/system ]; then
                sleep {START_LIMIT_SECONDS}; restart; status=$?  # another unit may be at its limit
            fi
            [ $status = 0 ] || tail "$log" >&2
            rm -f "$log"; exit $status"""

    def _listening(self, endpoint: Endpoint, old: frozenset[str] = frozenset()) -> FoundProcess:
        """Waits until it listens, on none of the old sockets."""
        give_up = time.monotonic() + self.start_seconds
        while True:
            try:
                if not (found := find_server(endpoint, self.url.port)).sockets & old:
                    return found
                raise NotListening(
                    "--restart-cmd left the server's listening socket open, so new settings would "
                    "not reach it. Restart the server rather than reload it, and its .socket unit "
                    "too if it has one."
                )
            except NotListening:
                if time.monotonic() > give_up:
                    raise
            time.sleep(0.1)


class _RunningAlready(RunningServer):
    def failure(self, what: str) -> LabError:
        return failure(self.server, self.process, f"The server {what}")

    def check_alive(self, when: str) -> None:
        if self.process.exit_status():
            raise self.failure(f"ended {when}, or something else restarted it.")
