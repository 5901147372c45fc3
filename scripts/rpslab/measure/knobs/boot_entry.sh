# Shell functions for a GRUB entry that boots once.
#
# The entry goes in custom.cfg, which GRUB reads last on both Debian's and Red Hat's families, so
# no other entry changes or moves. GRUB clears next_entry before it boots it.
grub=grub
[ -e /boot/grub2/grub.cfg ] && grub=grub2
folder=/boot/$grub

running_initrd() {
    for file in "/boot/initrd.img-$(uname -r)" "/boot/initramfs-$(uname -r).img"; do
        [ ! -e "$file" ] || { echo "$file" && break; }
    done
}

# Prints the first reason why booting once is not safe here.
obstacle() {
    if [ ! -d /run/systemd/system ] || systemd-detect-virt --quiet --container; then
        echo "it is a container, or does not run systemd"
    elif [ ! -e $folder/grub.cfg ] || ! grep -q BOOT_IMAGE= /proc/cmdline; then
        echo "it was not booted by GRUB"
    elif ! grep -q 'save_env next_entry' $folder/grub.cfg || ! grep -q custom.cfg $folder/grub.cfg; then
        echo "its grub.cfg cannot boot an added entry once"
    elif [ -n "$($grub-probe --target=abstraction $folder/grubenv 2>&1)" ] ||
        $grub-probe --target=fs $folder/grubenv | grep -qE 'btrfs|zfs'; then
        echo "GRUB cannot write its grubenv (LVM, RAID, btrfs or ZFS), so a bad entry would boot for ever"
    elif $grub-editenv $folder/grubenv list | grep -q '^next_entry=.'; then
        echo "another entry is already chosen for its next boot"
    elif [ ! -e "/boot/vmlinuz-$(uname -r)" ]; then
        echo "the running kernel is no longer in /boot"
    elif [ -e /run/reboot-required ]; then
        echo "an update is waiting for a reboot, so it would not come back as it is"
    elif [ -z "$($grub-probe --target=fs_uuid /boot)" ] || grep -q "[\"'\\]" /proc/cmdline; then
        echo "its running entry cannot be copied"
    elif lsblk -n -o TYPE | grep -q crypt; then
        echo "it has an encrypted disk, which may ask for a passphrase"
    elif ! systemctl is-enabled ssh.service ssh.socket sshd.service 2>/dev/null | grep -qx enabled &&
        ! systemctl is-enabled --quiet sshd.service 2>/dev/null; then
        echo "sshd does not start at boot"
    elif [ "$(df --output=avail -m /boot | tail -1)" -lt "$1" ]; then
        echo "/boot has less than $1 MB free"
    fi
}

# All that decides an ordinary boot.
default_entry() {
    cat $folder/grub.cfg $folder/custom.cfg /boot/loader/entries/* 2>/dev/null | cksum
    $grub-editenv $folder/grubenv list | grep '^saved_entry=' || :
}

# add_entry KERNEL INITRD ARGUMENTS
add_entry() {
    # The copy says what was there; an empty one, that nothing was.
    if [ -e $folder/custom.cfg ]; then cp -p $folder/custom.cfg $folder/custom.new; else : >$folder/custom.new; fi
    mv $folder/custom.new $folder/custom.before-rpslab
    {
        printf '\nmenuentry rpslab --id rpslab --unrestricted {\n'
        echo "search --no-floppy --fs-uuid --set=root $($grub-probe --target=fs_uuid /boot)"
        echo "linux $($grub-mkrelpath "$1") $3"
        [ -z "$2" ] || echo "initrd $($grub-mkrelpath "$2")"
        echo "}"
    } >>$folder/custom.cfg
    $grub-editenv $folder/grubenv set next_entry=rpslab
    sync
}

remove_entry() {
    [ -e $folder/custom.before-rpslab ] || return 0
    $grub-editenv $folder/grubenv unset next_entry || return
    if [ -s $folder/custom.before-rpslab ]; then
        mv $folder/custom.before-rpslab $folder/custom.cfg
    else
        rm -f $folder/custom.cfg $folder/custom.before-rpslab
    fi
    sync
}
