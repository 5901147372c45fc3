#!/bin/sh
# Build a kernel from a distribution's source. It needs no root.
#
# Usage: build.sh SOURCE BASE_CONFIG MODULES NAME OUT FRAGMENT...
#   MODULES  lsmod's output on the machine that will boot it; other modules are left out
#   OUT      gets NAME.tar, which holds vmlinuz, config, release and lib/modules/<release>
set -eu
source=$1 base=$2 modules=$3 name=$4 out=$5
shift 5
objects=$out/$name.objects
stage=$out/$name.stage
rm -rf "$stage"
mkdir -p "$objects" "$stage"

kmake() {
    # A fixed user and host keep the builder's names out of /proc/version.
    make -s -C "$source" O="$objects" KBUILD_BUILD_USER=rpslab KBUILD_BUILD_HOST=rpslab "$@"
}

cp "$base" "$objects/.config"
# The distribution's signing keys and firmware are not in its source package.
"$source/scripts/config" --file "$objects/.config" \
    --set-str LOCALVERSION "-rpslab-$name" --disable LOCALVERSION_AUTO \
    --set-str SYSTEM_TRUSTED_KEYS '' --set-str SYSTEM_REVOCATION_KEYS '' \
    --set-str EXTRA_FIRMWARE '' --undefine MODULE_SIG_KEY
kmake olddefconfig
yes '' | kmake LSMOD="$modules" localmodconfig >/dev/null
(cd "$objects" && sh "$source/scripts/kconfig/merge_config.sh" -m .config "$@" >/dev/null)
kmake olddefconfig

# Kconfig drops a request without a word when another option overrules it.
sed -n 's/^# \(CONFIG_[A-Z0-9_]*\) is not set$/\1/p' "$@" | while read -r option; do
    if grep -q "^$option=" "$objects/.config"; then echo "overruled: $option stays on"; fi
done
grep -h '^CONFIG_' "$@" | while read -r line; do
    grep -qxF "$line" "$objects/.config" || echo "overruled: $line"
done

kmake -j"$(nproc)"
kmake INSTALL_MOD_PATH="$stage" INSTALL_MOD_STRIP=1 DEPMOD=true modules_install
rm -f "$stage"/lib/modules/*/build "$stage"/lib/modules/*/source
cp "$objects/$(kmake image_name)" "$stage/vmlinuz"
cp "$objects/.config" "$stage/config"
kmake kernelrelease >"$stage/release"
tar -C "$stage" --owner=0 --group=0 -cf "$out/$name.tar.partial" .
mv "$out/$name.tar.partial" "$out/$name.tar"
rm -rf "$stage" "$objects"
