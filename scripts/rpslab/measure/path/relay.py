"""Starting a path's relay on a client, and asking it what it did. relay.c says how it works."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rpslab.errors import LabError
from rpslab.measure.hosts.host import Host, quote, tail
from rpslab.measure.hosts.packages import TOOLS
from rpslab.measure.hosts.process import Process
from rpslab.measure.path.wiring import FILTERED_BY_OTHERS, REHEARSAL, Wiring
from rpslab.measure.servers.building import build
from rpslab.measure.targets.base import Endpoint
from rpslab.store.path_record import PathRecord

_SOURCE = Path(__file__).with_name("relay.c")
_ANSWER_SECONDS = 30


@dataclass
class OpenPath:
    """It lasts until the enclosing scope of the client's journal ends."""

    relay: Process
    wiring: Wiring
    _dropped_by_kernel: int = 0

    def read(self) -> PathRecord:
        """What the path did since it was opened, or last read. It takes one round trip."""
        files, host = quote(self.relay.files), self.relay.host
        ask = f"timeout {_ANSWER_SECONDS} sh -c {quote(f'echo >{files}.ask; head -n1 {files}.say')}"
        outcome = host.execute(
            f"! {self.relay.ended_script} && {ask} && {self.wiring.dropped_script}"
        )
        answer, *drops = outcome.output.splitlines() or [""]
        if outcome.status or not answer.startswith("{"):
            said = tail(self.relay.log())
            raise LabError(f"The emulated path on {host.name} has stopped.\n{said}".strip())
        seen, dropped = PathRecord.model_validate_json(answer), sum(map(int, drops))
        overruns = seen.overruns + dropped - self._dropped_by_kernel
        self._dropped_by_kernel = dropped
        return seen.model_copy(update={"overruns": overruns})


def obstacle(client: Endpoint, server: Endpoint | None = None) -> str:
    """Why this client cannot emulate a path, and the fix; empty if it can. It changes nothing."""
    name = client.host.name
    if server and server.host is client.host:
        return (
            f"{name} is both the client and the server, so there is no path between them to "
            "emulate. Name another machine as the client, or use --target local there."
        )
    needs = {
        TOOLS["tc"].check: f"tc on {name}. Install iproute2, or iproute-tc.",
        TOOLS["gcc"].check: f"a C compiler on {name}. Install gcc and the C library's headers.",
        "[ -c /dev/net/tun ] && (: <>/dev/net/tun)": (
            f"/dev/net/tun, which the lab cannot open on {name}. Run `sudo modprobe tun` and use "
            "an account that may use sudo. In Docker, add --device /dev/net/tun."
        ),
        REHEARSAL: (
            f"the kernel's modules tun, sch_ingress, cls_u32 and act_mirred, and {name} could "
            "not use them all. Load them with `sudo modprobe -a`, or use another client."
        ),
        f"! {FILTERED_BY_OTHERS}": (
            f"tc's filters on {client.nic}, which something else on {name} is using. "
            "Use another client."
        ),
    }
    checks = "".join(
        f"\n{{ {check}; }} >/dev/null 2>&1 || {{ echo {quote(need)}; exit; }}"
        for check, need in needs.items()
    )
    unmet = client.host.run(f"IF={quote(client.nic)}{checks}").strip()
    return f"An emulated path needs {unmet}" if unmet else ""


@cache
def built_relay(machine: Host) -> str:
    script = "gcc -O2 -D_GNU_SOURCE relay.c -o relay -lm"
    return build(machine, machine.unprivileged, "relay", _SOURCE.parent, [_SOURCE], script)


def open_path(
    client: Endpoint,
    server: Endpoint,
    port: int,
    *,
    delay_ms: float = 0,
    loss_percent: float = 0,
    mbit: float = 0,
    mtu: int = 0,
) -> OpenPath:
    """Lead the client's TCP to the server's port over this path. 0 means "as it is"."""
    host, files = client.host, client.scratch("path")
    if host is server.host:
        raise LabError(obstacle(client, server))
    wiring = Wiring(client, server.address, port)
    try:
        program = f"{built_relay(host.machine)}/relay"
        journalling = host.journal.recording(f"remove the emulated path on {host.name}")
        mode = host.run(
            f"{wiring.connecting(journalling)}\nmkfifo -m 600 {files}.ask {files}.say",
            host.entered(wiring.undoing).encode(),
            doing="emulate a path",
        ).strip()
    except LabError:
        if reason := obstacle(client):
            raise LabError(reason) from None
        raise
    words = [program, wiring.up, mode, wiring.down, delay_ms, loss_percent, mbit, mtu]
    relay = host.unprivileged.wrap(f"exec {' '.join(map(quote, words))}")
    # Where it may, it runs ahead of the load generator, whose CPUs it shares.
    start = f"""if chrt -f 1 true 2>/dev/null; then first='chrt -f 1'; else first=; fi
        exec $first taskset -c {client.cpu_list} {relay} \\
            0<>{files}.ask 1<>{files}.say 3<>/dev/net/tun 4<>/dev/net/tun"""
    path = OpenPath(Process.start(host, "the emulated path", start, files), wiring)
    path.read()  # it answers once it is ready
    return path
