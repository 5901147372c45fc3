"""What a load needs of its clients: ports enough for churn, and a path with delay or loss."""

from contextlib import ExitStack
from dataclasses import replace

from rpslab.errors import LabError
from rpslab.measure.hosts.host import tail
from rpslab.measure.knobs.base import with_variables
from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.targets.base import Endpoint, Testbed
from rpslab.model.setting import Setting
from rpslab.model.traffic import Traffic

_DEVICE = "rpslab-path"
# With next to no sockets left in TIME_WAIT, a client cannot run out of ports.
_FOR_CHURN = {"net.ipv4.tcp_max_tw_buckets": "16", "net.ipv4.tcp_tw_reuse": "1"}


def prepare_path(until: ExitStack, bed: Testbed, load: Traffic, port: int) -> None:
    for client in bed.clients if load.has_path or not load.keep_alive else ():
        until.enter_context(client.host.journal.scope())
        for name, value in () if load.keep_alive else _FOR_CHURN.items():
            setting = Setting(kind="sysctl", name=name, value=value)
            knob_for(setting).apply(replace(bed, server=client))
        if load.delay_ms or load.loss_percent:
            _impair(client, bed.server, load, port)


def _impair(client: Endpoint, server: Endpoint, load: Traffic, port: int) -> None:
    """On the replies as they reach the client, so that the server's own qdisc stays, its TCP
    sees the loss, and SSH is untouched."""
    host = client.host
    endpoint = replace(client, nic="lo") if host is server.host else client
    if host.succeeds(
        with_variables(endpoint, "tc qdisc show dev \"$IF\" | grep -qE 'ingress|clsact'")
    ):
        raise LabError(
            f"{host.name} already filters what arrives at {endpoint.nic}, which the lab could not put "
            "back. Use another client for delay_ms and loss_percent."
        )
    undo = (
        f'tc qdisc del dev "$IF" ingress 2>/dev/null || :; ip link del {_DEVICE} 2>/dev/null || :'
    )
    host.journal.record(
        f"remove the delay on {host.name}", host.entered(with_variables(endpoint, undo))
    )
    shape = f"""ip link add {_DEVICE} up type ifb
        tc qdisc add dev {_DEVICE} root netem limit 1000000 \\
            delay {load.delay_ms:f}ms loss {load.loss_percent:f}%
        tc qdisc add dev "$IF" ingress
        tc filter add dev "$IF" ingress protocol ip u32 match ip src {server.address}/32 \\
            match ip sport {port} 0xffff action mirred egress redirect dev {_DEVICE}"""
    if (outcome := host.execute(with_variables(endpoint, shape))).status:
        raise LabError(
            f"delay_ms and loss_percent need netem, ifb and tc on the client, and {host.name} "
            f"lacks one ({tail(outcome.errors, 1).strip()}). Leave them out, or use another host."
        )
