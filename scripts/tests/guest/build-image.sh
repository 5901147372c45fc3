#!/bin/sh
# Build a Debian disk image. Usage: build-image.sh FOLDER amd64|arm64 (as root).
# FOLDER gets disk.img, the login key (id_ed25519) and the guest's host key (host_key.pub).
# amd64 boots through GRUB. For arm64, FOLDER gets a kernel and an initrd too.
set -eu
out=$1 arch=$2
tree=$out/tree
packages=systemd-sysv,udev,dbus,openssh-server,sudo,linux-image-cloud-$arch,kmod,zstd,python3
[ "$arch" = arm64 ] || packages=$packages,grub-pc
packages=$packages,iproute2,iputils-ping,procps,ethtool,nftables,iptables,auditd,irqbalance,cron
packages=$packages,gcc,libc6-dev,make,wrk,curl,linux-perf,iperf3
packages=$packages,openssl,libssl-dev,libnghttp2-dev,zlib1g-dev

mmdebstrap --quiet --variant=apt --architectures="$arch" --include="$packages" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"' \
    --essential-hook='echo MODULES=list >"$1/etc/initramfs-tools/conf.d/small"' \
    --essential-hook='printf "virtio_pci\nvirtio_blk\next4\n" >"$1/etc/initramfs-tools/modules"' \
    --dpkgopt=force-confold bookworm "$tree"

ssh-keygen -q -t ed25519 -N '' -C guest -f "$out/id_ed25519"
cp "$tree/etc/ssh/ssh_host_ed25519_key.pub" "$out/host_key.pub"
chroot "$tree" useradd --create-home --password '*' lab
install -D -m 644 "$out/id_ed25519.pub" "$tree/home/lab/.ssh/authorized_keys"
echo 'lab ALL=(ALL) NOPASSWD: ALL' >"$tree/etc/sudoers.d/lab"
echo guest >"$tree/etc/hostname"
echo '127.0.0.1 localhost guest' >"$tree/etc/hosts"
echo '/dev/vda1 / ext4 defaults 0 0' >"$tree/etc/fstab"
# The network device keeps the kernel's name. On a busy emulator udev renames it in some boots only.
ln -s /dev/null "$tree/etc/systemd/network/99-default.link"
printf '[Match]\nName=eth0\n[Network]\nAddress=10.0.2.15/24\nGateway=10.0.2.2\n' \
    >"$tree/etc/systemd/network/lab.network"
chroot "$tree" systemctl --quiet enable systemd-networkd
chroot "$tree" systemctl --quiet mask systemd-networkd-wait-online apt-daily.timer \
    apt-daily-upgrade.timer e2scrub_reap fstrim.timer

make_disk() {
    truncate -s 4G "$out/disk.img"
    echo 'start=2048, type=83, bootable' | sfdisk --quiet "$out/disk.img"
    mkfs.ext4 -q -d "$tree" -E offset=1048576 "$out/disk.img" 4095M
}

if [ "$arch" = arm64 ]; then
    make_disk
    cp "$tree"/boot/vmlinuz-* "$out/kernel"
    cp "$tree"/boot/initrd.img-* "$out/initrd"
    rm -rf "$tree"
    exit
fi

# With norandmaps QEMU reuses its translation of a program, which starts three times as fast.
printf 'GRUB_TIMEOUT=0\nGRUB_TERMINAL=console\nGRUB_CMDLINE_LINUX="console=ttyS0 norandmaps"\n' \
    >"$tree/etc/default/grub.d/lab.cfg"

# GRUB installs itself from inside, on one direct boot, so that this script mounts nothing.
cat >"$tree/install-grub" <<'INSIDE'
#!/bin/sh
export PATH=/usr/sbin:/usr/bin
mkdir -p /dev/disk/by-uuid
ln -s /dev/vda1 "/dev/disk/by-uuid/$(blkid -s UUID -o value /dev/vda1)"
grub-install /dev/vda && update-grub && echo GRUB-INSTALLED
rm /install-grub
sync
mount -o remount,ro /
echo o >/proc/sysrq-trigger
sleep 60
INSIDE
chmod +x "$tree/install-grub"

make_disk
qemu-system-x86_64 -accel tcg -m 1024 -nographic -no-reboot -nic none \
    -drive "file=$out/disk.img,format=raw,if=virtio" \
    -kernel "$tree"/boot/vmlinuz-* -initrd "$tree"/boot/initrd.img-* \
    -append 'root=/dev/vda1 rw console=ttyS0 quiet norandmaps panic=1 init=/install-grub' \
    </dev/null >"$out/install.log"
grep -q GRUB-INSTALLED "$out/install.log" || { cat "$out/install.log" >&2; exit 1; }
rm -rf "$tree"
