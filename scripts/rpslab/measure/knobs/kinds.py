"""Which class sets each kind of knob."""

import re
from collections.abc import Iterable

from rpslab.errors import LabError
from rpslab.measure.knobs.base import Knob
from rpslab.measure.knobs.boot import BootArgument
from rpslab.measure.knobs.files import Sysctl, Sysfs
from rpslab.measure.knobs.kernel import CustomKernel
from rpslab.measure.knobs.napi import IrqSuspend
from rpslab.measure.knobs.netfilter import Netfilter
from rpslab.measure.knobs.nic import Coalesce, IrqAffinity, Offload, Xps
from rpslab.measure.knobs.packet_socket import PacketSocket
from rpslab.measure.knobs.process import BuildFlag, CommandOption, Scheduler, ServerFlag
from rpslab.measure.knobs.sending import Congestion, Qdisc
from rpslab.measure.knobs.system import Audit, Service
from rpslab.model.setting import Setting

KINDS: dict[str, type[Knob]] = {
    "audit": Audit,
    "boot": BootArgument,
    "build-flag": BuildFlag,
    "coalesce": Coalesce,
    "congestion": Congestion,
    "irq-affinity": IrqAffinity,
    "irq-suspend": IrqSuspend,
    "kernel": CustomKernel,
    "netfilter": Netfilter,
    "offload": Offload,
    "option": CommandOption,
    "packet-socket": PacketSocket,
    "qdisc": Qdisc,
    "scheduler": Scheduler,
    "server-flag": ServerFlag,
    "service": Service,
    "sysctl": Sysctl,
    "sysfs": Sysfs,
    "xps": Xps,
}


def effective(setting: Setting) -> Setting:
    """A sysctl that only names a default, as the knob that puts its value in force."""
    if setting.key == "sysctl net.ipv4.tcp_congestion_control":
        return Setting(kind="congestion", value=setting.value)
    if setting.key == "sysctl net.core.default_qdisc":
        return Setting(kind="qdisc", value=setting.value)
    return setting


def knob_for(setting: Setting) -> Knob:
    if not (kind := KINDS.get(setting.kind)):
        raise LabError(f"There is no knob of kind {setting.kind!r}. Use {', '.join(KINDS)}.")
    if not re.fullmatch(kind.names, setting.name):
        wanted = f'a "name" of the form {kind.names}' if kind.names else 'no "name"'
        raise LabError(f"A {setting.kind} knob takes {wanted}, not {setting.name!r}.")
    return kind(setting)


def boot_settings(settings: Iterable[Setting]) -> frozenset[Setting]:
    return frozenset(each for each in settings if knob_for(each).scope == "boot")
