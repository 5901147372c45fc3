"""The network's settings as a running server meets them, whoever made them."""

from rpslab.measure.knobs.base import with_variables
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.servers.finding import FoundProcess
from rpslab.measure.servers.running import RunningServer
from rpslab.measure.targets.base import Testbed
from rpslab.model.setting import Setting

_READERS = {
    "congestion control": knob_for(Setting(kind="congestion", value="")).reader(),
    "qdisc": knob_for(Setting(kind="qdisc", value="")).reader(),
    "GRO": knob_for(Setting(kind="offload", name="generic-receive-offload", value="")).reader(),
    "netfilter": "command -v nft >/dev/null && "
    + knob_for(Setting(kind="netfilter", value="")).reader(),
    "listen backlog": "ss -ltnH sport = :$PORT | awk '{ print $3; exit }'",
}


def network_in_force(bed: Testbed, running: RunningServer) -> dict[str, str]:
    reads = "\n".join(f"({reader}) || :; echo @" for reader in _READERS.values())
    script = with_variables(bed.server, f"PORT={running.port}\n{reads}")
    values = map(str.strip, bed.server.host.execute(script).output.split("@"))
    found = {name: value for name, value in zip(_READERS, values, strict=False) if value}
    if isinstance(running.process, FoundProcess) and running.process.own_network:
        for of_the_host in ("congestion control", "listen backlog"):
            found.pop(of_the_host, None)
    return found
