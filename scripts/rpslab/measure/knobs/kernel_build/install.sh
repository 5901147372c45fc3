#!/bin/sh
# Put a kernel from build.sh where only the lab's entry finds it: nothing that updates the boot
# menu looks in /boot/rpslab. Usage: install.sh NAME.tar RELEASE (as root)
set -eu
archive=$1 release=$2
initrd=${archive%.tar}.initrd
mkdir -p /boot/rpslab
tar -xOf "$archive" ./vmlinuz >/boot/rpslab/vmlinuz
tar -xOf "$archive" ./config >"/boot/config-$release" # mkinitramfs reads it
tar -xf "$archive" -C /lib/modules --strip-components=3 "./lib/modules/$release"
depmod "$release"
if [ ! -e "$initrd" ]; then
    if command -v mkinitramfs >/dev/null; then
        mkinitramfs -o "$initrd.partial" "$release"
    else
        dracut --force "$initrd.partial" "$release"
    fi
    chmod 600 "$initrd.partial"
    mv "$initrd.partial" "$initrd"
fi
cp "$initrd" /boot/rpslab/initrd
