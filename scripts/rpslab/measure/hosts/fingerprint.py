"""What a run records about a host. Only the fields named here are ever read."""

import re
from collections.abc import Sequence

from rpslab.measure.hosts.host import Host, quote
from rpslab.store.records import Fingerprint

_FACTS = r"""
LC_ALL=C lscpu | sed -n 's/^Model name: */processor=/p; s/^Hypervisor vendor: */hypervisor=/p
    s/^Vendor ID: */vendor=/p; s/^CPU family: */family=/p; s/^Model: */model=/p'
echo "architecture=$(uname -m)"
echo "kernel=$(uname -r)"
echo "cpus=$(getconf _NPROCESSORS_ONLN)"
echo "command_line=$(cat /proc/cmdline)"
awk '/^MemTotal/ { print "memory_mib=" int($2 / 1024) }' /proc/meminfo
(. /etc/os-release && echo "system=$PRETTY_NAME")
dmi=/sys/class/dmi/id
grep -qs 'Amazon EC2' $dmi/sys_vendor && echo "instance_type=$(cat $dmi/product_name)"
[ "$(systemd-detect-virt --vm)" = qemu ] || grep -qs 'QEMU TCG' /proc/cpuinfo && echo emulated=yes
for f in /sys/devices/system/cpu/vulnerabilities/*; do
    [ -e "$f" ] && echo "mitigations.${f##*/}=$(cat "$f")"
done
ethtool -i "$IF" | sed -n 's/^driver: /nic.driver=/p; s/^version: /nic.version=/p'
echo "nic.mtu=$(cat "/sys/class/net/$IF/mtu")"
echo "nic.queues=$(ls "/sys/class/net/$IF/queues" | grep -c rx-)"
"""
# Other kernel arguments can hold disk ids, addresses and tokens.
_SPEED_ARGUMENTS = re.compile(
    r"(mitigations|nospectre_\w+|spectre_\w+|spec_\w+|k?pti|nopti|mds|tsx\w*|l1tf|retbleed|nosmt"
    r"|isolcpus|nohz\w*|rcu_nocbs|idle|(processor|intel_idle)\.max_cstate|(intel|amd)_pstate"
    r"|selinux|apparmor|audit|ipv6\.disable|preempt|transparent_hugepage|(intel_|amd_)?iommu"
    r"|init_on_\w+|clocksource|irqchip\.\w+)(=\S*)?"
)
# Graviton reports only the Arm core that it is built from.
_GRAVITON = {"N1": "Graviton2", "V1": "Graviton3", "V2": "Graviton4"}


def take_fingerprint(host: Host, nic: str, used_cpus: Sequence[int]) -> Fingerprint:
    output = host.execute(f"IF={quote(nic)}\n{_FACTS}").output
    facts = dict(line.split("=", 1) for line in reversed(output.splitlines()) if "=" in line)

    def group(prefix: str) -> dict[str, str]:
        names = sorted(name for name in facts if name.startswith(prefix))
        return {name.removeprefix(prefix): facts.pop(name) for name in names}

    processor = facts.get("processor", "-").strip("- ") or facts["architecture"]
    if "instance_type" in facts:
        processor = _GRAVITON.get(processor.removeprefix("Neoverse-"), processor)
    arguments = filter(_SPEED_ARGUMENTS.fullmatch, facts["command_line"].split())
    return Fingerprint.model_validate(
        {"mitigations": group("mitigations."), "nic": group("nic.")}
        | facts
        | {"processor": processor, "command_line": " ".join(arguments), "used_cpus": used_cpus}
    )
