"""What a traffic needs of its client hosts, for the length of one trial."""

from collections.abc import Sequence
from dataclasses import replace

from rpslab.measure.knobs.kinds import knob_for
from rpslab.measure.load.generator import RawTrial
from rpslab.measure.path.relay import OpenPath, open_path
from rpslab.measure.trials.arms import LiveArm
from rpslab.model.setting import Setting

# With next to no sockets left in TIME_WAIT, a client cannot run out of ports.
_FOR_CHURN = {"net.ipv4.tcp_max_tw_buckets": "16", "net.ipv4.tcp_tw_reuse": "1"}


def allow_churn(live: LiveArm) -> None:
    for client in () if live.arm.traffic.keep_alive else live.clients:
        for name, value in _FOR_CHURN.items():
            setting = Setting(kind="sysctl", name=name, value=value)
            knob_for(setting).apply(replace(live.bed, server=client))


def open_paths(live: LiveArm) -> list[OpenPath]:
    """One for each client host, if the traffic has a path."""
    traffic = live.arm.traffic
    shape = traffic.model_dump(include={"delay_ms", "loss_percent", "mbit", "mtu"})
    clients = live.clients[: traffic.burst or traffic.connections] if traffic.has_path else ()
    return [open_path(client, live.bed.server, live.running.port, **shape) for client in clients]


def with_paths(raw: RawTrial, paths: Sequence[OpenPath]) -> RawTrial:
    return raw.noting(paths=[path.read() for path in paths]) if paths else raw
