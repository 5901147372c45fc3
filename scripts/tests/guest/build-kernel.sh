#!/bin/sh
# Compile a kernel for the emulated guest, outside it: emulation is too slow for a compiler.
# Usage: build-kernel.sh SOURCE BASE_CONFIG OUT general|performance (absolute paths)
set -eu
source=$1 base=$2 out=$3 name=$4
recipe=$(cd "$(dirname "$0")/../../rpslab/measure/knobs/kernel_build" && pwd)
mkdir -p "$out"

# What the emulated machine lacks, or the guest never uses. This only shortens the build.
cp "$base" "$out/base.config"
for option in XEN PVH EFI NUMA X86_SGX AMD_MEM_ENCRYPT X86_CPU_RESCTRL VIRTUALIZATION KEXEC \
    KEXEC_FILE CRASH_DUMP SUSPEND HIBERNATION CPU_FREQ SCHED_MC_PRIO ACPI_APEI IA32_EMULATION \
    MEMORY_HOTPLUG HUGETLBFS KSM USERFAULTFD LRU_GEN SWAP BPF_SYSCALL BPF_JIT IPV6 MPTCP XFRM \
    NETFILTER NETLABEL DCB MPLS XDP_SOCKETS IP_MROUTE LWTUNNEL NET_CLS_ACT PCIEPORTBUS HOTPLUG_PCI \
    PCI_IOV CXL_BUS BLK_DEV_NVME BLK_DEV_ZONED BLK_SED_OPAL BLK_CGROUP BLK_DEV_INTEGRITY MD DAX \
    ETHERNET TCG_TPM PTP_1588_CLOCK FB WATCHDOG NEW_LEDS IOMMU_SUPPORT RAS FS_ENCRYPTION FS_VERITY \
    QUOTA FANOTIFY PSTORE UNICODE NETWORK_FILESYSTEMS MISC_FILESYSTEMS SECURITY MODULE_SIG \
    MODVERSIONS CRYPTO_FIPS ENCRYPTED_KEYS KEYS ASYMMETRIC_KEY_TYPE DEBUG_FS DYNAMIC_DEBUG \
    X86_5LEVEL MAXSMP ETHTOOL_NETLINK INPUT_KEYBOARD; do
    "$source/scripts/config" --file "$out/base.config" --disable "$option"
done
printf '%s\n' Module virtio virtio_ring virtio_pci virtio_blk virtio_net autofs4 >"$out/modules"

set -- "$recipe/general.config"
[ "$name" = general ] || set -- "$@" "$recipe/$name.config"
sh "$recipe/build.sh" "$source" "$out/base.config" "$out/modules" "$name" "$out" "$@"
