"""Kernel arguments. An arm's boot knobs go into one copy of the boot entry, which boots once."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files

from rpslab.errors import LabError
from rpslab.measure.hosts.host import Host, quote
from rpslab.measure.hosts.ssh import REBOOT_WANTED, SshHost
from rpslab.measure.knobs.base import Check, Knob, Scope
from rpslab.measure.servers.base import Server
from rpslab.measure.targets.base import Testbed

MARKER = "rpslab.once=1"  # the dot keeps the kernel from passing it to init
# Arguments that decide whether the host comes up with its disk, its network and sshd.
_VITAL = re.compile(
    r"(root|rootfstype|rootflags|init|rdinit|single|emergency|rescue|break|panic|nomodule|ip"
    r"|biosdevname|net\.ifnames|module_blacklist|modprobe\.blacklist|initcall_blacklist"
    r"|(systemd|rd|rpslab)\..*|[0-6sSb]|-b)"
)
_X86_ONLY = re.compile(r"pti|nopti|mds|tsx.*|l1tf|nospectre_v1|(processor|intel_idle)\..*|idle")


@dataclass
class BootEntry:
    """The copy. Its paths are shell words."""

    arguments: list[str]
    kernel: str = '"/boot/vmlinuz-$(uname -r)"'
    initrd: str = '"$(running_initrd)"'

    @classmethod
    def like(cls, command_line: str) -> "BootEntry":
        """The running entry, except that whatever stops it from starting ends in a reboot."""
        entry = cls([word for word in command_line.split() if not word.startswith("BOOT_IMAGE=")])
        entry.set("panic", "10")
        # Amazon Linux tells its initrd to power off instead, which would terminate the instance.
        entry.set("rd.emergency", "reboot")
        entry.set("rd.shell", "0")
        return entry

    def set(self, name: str, value: str) -> None:
        self.arguments = [word for word in self.arguments if word.partition("=")[0] != name]
        self.arguments.append(f"{name}={value}" if value else name)


def _grub(script: str) -> str:
    return f"{files(__package__).joinpath('boot_entry.sh').read_text()}\n{script}"


class BootKnob(Knob):
    """It is not applied by itself, but with the others, by `boot_once`."""

    risky = True
    megabytes = 1  # that it needs in /boot

    @property
    def scope(self) -> Scope:
        return "boot"

    def probe(self, bed: Testbed, server: Server) -> str:
        if reason := super().probe(bed, server):
            return reason
        obstacle = bed.server.host.run(_grub(f"obstacle {self.megabytes}")).strip()
        return f"the server cannot safely boot once into a change: {obstacle}" if obstacle else ""

    def change(self, host: Host, entry: BootEntry) -> None:
        raise NotImplementedError


class BootArgument(BootKnob):
    """An empty value makes it a bare word, such as nospectre_v2."""

    names = r"[\w.-]+"

    def checks(self) -> list[Check]:
        if _X86_ONLY.fullmatch(self.name):
            return [('[ "$(uname -m)" = x86_64 ]', "it applies to x86 processors only")]
        if self.name == "selinux" and self.value == "0":
            in_use = "grep -qw selinux /sys/kernel/security/lsm || grep -qw selinux=0 /proc/cmdline"
            return [(in_use, "SELinux is not in use on this host")]
        return []

    def probe(self, bed: Testbed, server: Server) -> str:
        if not re.fullmatch(r"[\w.,:=/+-]*", self.value, re.ASCII):
            return "its value may hold only letters, digits and . , : = / + -"
        if _VITAL.fullmatch(self.name):
            return "it could keep the host from coming back with SSH"
        if self.name.startswith("ipv6.") and _reached_by_ipv6(bed.server.host):
            return "the lab's SSH connection uses IPv6, and would be cut off"
        return super().probe(bed, server)

    def reader(self) -> str:
        return (
            f"tr ' ' '\\n' </proc/cmdline | awk -F= -v found=absent '$1 == \"{self.name}\" {{\n"
            '    found = NF > 1 ? substr($0, length($1) + 2) : "present" } END { print found }\''
        )

    def holds(self, bed: Testbed, read: str) -> bool:
        return read == (self.value or "present")

    def change(self, host: Host, entry: BootEntry) -> None:
        entry.set(self.name, self.value)

    def by_hand(self) -> str:
        word = quote(f"{self.name}={self.value}" if self.value else self.name)
        return f"grubby --update-kernel=DEFAULT --args={word}"


def _reached_by_ipv6(host: Host) -> bool:
    address = host.arrived_at if isinstance(host, SshHost) else ""
    return ":" in address and not ipaddress.IPv6Address(address).ipv4_mapped


def boot_once(bed: Testbed, knobs: Sequence[BootKnob]) -> None:
    """Reboot the server with all these knobs. The testbed's end reboots it as it was."""
    host = bed.server.host
    reads = host.at_once([partial(knob.read, bed) for knob in knobs])
    if all(knob.holds(bed, read or "") for knob, read in zip(knobs, reads, strict=True)):
        return
    assert isinstance(host, SshHost)  # no other host passes the probe
    entry = BootEntry.like(host.read("/proc/cmdline"))
    for knob in knobs:
        knob.change(host, entry)
    # Quoted for GRUB, to which ; and $ mean what they do to a shell.
    arguments = " ".join(map(quote, [*entry.arguments, MARKER]))

    default = host.run(_grub("default_entry"))
    back = f"! grep -q {MARKER} /proc/cmdline || touch {REBOOT_WANTED}"
    host.journal.record("reboot into the default entry", back, persists=True)
    host.journal.record("remove the boot entry", _grub("remove_entry"), persists=True)
    add = f"set -e; add_entry {entry.kernel} {entry.initrd} {quote(arguments)}"
    host.run(_grub(add), doing="add a boot entry")
    host.reboot()

    # With the entry gone at once, any reboot from here on is a way back.
    if host.run(_grub("remove_entry && default_entry"), doing="remove the boot entry") != default:
        raise LabError(
            f"The boot menu of {host.name} changed during the reboot. Check its default entry, "
            "and whether something else is updating it, before you run this again."
        )
    if MARKER not in host.read("/proc/cmdline"):
        raise LabError(
            f"{host.name} did not start with {', '.join(str(knob.setting) for knob in knobs)}, "
            "and fell back to its default entry. Its serial console shows why."
        )
