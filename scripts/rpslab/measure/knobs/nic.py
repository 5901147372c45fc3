"""Knobs of the network device: offloads, interrupt moderation, and queue-to-CPU maps."""

from rpslab.measure.knobs.base import REAL_ROOT, Check, Knob, Scope, installed, needs_two_cpus
from rpslab.measure.servers.base import Server
from rpslab.measure.targets.base import Testbed
from rpslab.model.abilities import Abilities

# Prints `interrupt queue` for each of the NIC's queues, as ENA, virtio and mlx5 name them.
QUEUE_INTERRUPTS = r"""device=$(basename "$(readlink -f /sys/class/net/$IF/device)")
names="$IF-Tx-?Rx-|$device-input\.|$device-output\.|mlx5_comp"
queue_interrupts() {
    sed -nE "s/^ *([0-9]+):.* ($names)([0-9]+)(@pci:$device)?$/\1 \3/p" /proc/interrupts
}
"""
_CPU_FOR = "cpu_for() { queue=$1; set -- $CPUS; shift $((queue % $#)); echo $1; }\n"
_MASK_FOR = r"""mask_for() { # 32-bit hex words, the highest first
    printf %x $((1 << $1 % 32)); for _ in $(seq $(($1 / 32))); do printf ,00000000; done; echo
}
"""
_XPS_FILES = "/sys/class/net/$IF/queues/tx-*/xps_cpus"
_PUT_BACK_FILES = 'echo "$value" | while IFS=: read -r file old; do echo "$old" > "$file"; done'


class Offload(Knob):
    """The name is the long one that `ethtool -k` prints."""

    names = r"[a-z][a-z0-9_-]*"
    values = ("on", "off")

    @property
    def scope(self) -> Scope:
        return "namespace"

    def checks(self) -> list[Check]:
        line = f'ethtool -k "$IF" | grep -E "^\\s*{self.name}:"'
        return [
            installed("ethtool"),
            (line, "ethtool -k lists no such feature"),
            (f'{line} | grep -qE ": $value|: (on|off)$|requested"', "the driver has it fixed"),
        ]

    def reader(self) -> str:
        return f'ethtool -k "$IF" | awk \'$1 == "{self.name}:" {{ print $2 }}\''

    def writer(self) -> str:
        return f'ethtool -K "$IF" {self.name} "$value"'

    def saver(self) -> str:
        return f"{self.reader()} | grep ."


class Coalesce(Knob):
    """The name is one that `ethtool -C` takes, such as adaptive-rx or tx-usecs."""

    names = r"[a-z][a-z-]*"

    def checks(self) -> list[Check]:
        # virtio shows its timers, but takes none without feature 52 or 53 from the hypervisor.
        features = "/sys/class/net/$IF/device/features"
        offered = f"[ ! -e {features} ] || cut -c53,54 {features} | grep 1"
        return [
            installed("ethtool"),
            (f"{self.reader()} | grep -v n/a", "this network driver does not support it"),
            (offered, "the hypervisor does not offer it on this virtio NIC"),
        ]

    def reader(self) -> str:
        program = {
            "adaptive-rx": "/^Adaptive RX:/ { print $3 }",
            "adaptive-tx": "/^Adaptive RX:/ { print $5 }",
        }.get(self.name, f'$1 == "{self.name}:" {{ print $2 }}')
        return f"ethtool -c \"$IF\" | awk '{program}'"

    def writer(self) -> str:
        # Without netlink, ethtool exits with 80 when there was nothing to change.
        return f'ethtool -C "$IF" {self.name} "$value" || [ $? = 80 ]'

    def saver(self) -> str:
        return f"{self.reader()} | grep -v n/a"

    def masks(self) -> list[Check]:
        adaptive = "ethtool -c \"$IF\" | grep -q '^Adaptive RX: on'"
        return [(adaptive, "adaptive-rx is on, and overrides it")] * (self.name == "rx-usecs")

    def by_hand(self) -> str:
        return super().by_hand().partition(" ||")[0]


class _PerQueue(Knob):
    """Queue n goes with the server's nth CPU."""

    values = ("per-queue",)

    def pointless(self, bed: Testbed) -> str:
        return needs_two_cpus(bed)

    def wanted(self) -> str:
        """Shell that prints `file:value` for each file to be written."""
        raise NotImplementedError

    def reader(self) -> str:
        return (
            f"wanted=$({self.wanted()}); actual=$({self.saver()})\n"
            '[ "$wanted" = "$actual" ] && echo per-queue || echo "$actual" | cut -d: -f2'
        )

    def writer(self) -> str:
        return f'{self.wanted()} | while IFS=: read -r file new; do echo "$new" > "$file"; done'

    def restorer(self) -> str:
        return _PUT_BACK_FILES


class IrqAffinity(_PerQueue):
    def bar(self, can: Abilities, server: Server) -> str:
        return super().bar(can, server) if can.real_nic else "a veth pair has no interrupts"

    def masks(self) -> list[Check]:
        return [("grep -qsx irqbalance /proc/[0-9]*/comm", "irqbalance is free to move them again")]

    def checks(self) -> list[Check]:
        found = f"{QUEUE_INTERRUPTS}queue_interrupts | grep ."
        return [(found, "no queue interrupts of an ENA, virtio or mlx5 device were found")]

    def _each(self, value: str) -> str:
        return (
            f"{QUEUE_INTERRUPTS}{_CPU_FOR}queue_interrupts | while read -r irq n; do\n"
            f'    file=/proc/irq/$irq/smp_affinity_list; echo "$file:{value}"\ndone'
        )

    def wanted(self) -> str:
        return self._each("$(cpu_for $n)")

    def saver(self) -> str:
        return self._each("$(cat $file)")


class Xps(_PerQueue):
    @property
    def scope(self) -> Scope:
        return "namespace"

    def checks(self) -> list[Check]:
        return [(f"cat {_XPS_FILES}", "the NIC has a single transmit queue"), REAL_ROOT]

    def wanted(self) -> str:
        return (
            f"{_CPU_FOR}{_MASK_FOR}for file in {_XPS_FILES}; do\n"
            '    n=${file##*tx-}; echo "$file:$(mask_for $(cpu_for ${n%/*}))"\ndone'
        )

    def saver(self) -> str:
        unpadded = r"sed -E 's/^[0,]+(.)/\1/' $file"
        return f'for file in {_XPS_FILES}; do echo "$file:$({unpadded})"; done'
