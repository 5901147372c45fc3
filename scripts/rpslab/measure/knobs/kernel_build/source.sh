#!/bin/sh
# Unpack the distribution's source for the running kernel as FOLDER/source, with the tools that
# build it. Usage: source.sh FOLDER (as root)
set -eu
cd "$1"
release=$(uname -r)
rm -rf unpacked source
mkdir unpacked

if command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l
    get() { apt-get -qq -y -o DPkg::Lock::Timeout=300 --no-install-recommends "$@"; }
    get update
    get install gcc make bc bison flex libelf-dev libssl-dev perl kmod bzip2 xz-utils lz4 zstd
    package=linux-source-$(echo "$release" | cut -d. -f1,2)
    ! grep -q ^ID=ubuntu /etc/os-release || package=$package.0
    running=$(dpkg-query -W -f '${Version}' "linux-image-$release")
    cd unpacked
    get download "$package=$running" || get download "$package"
    dpkg-deb -x ./*.deb .
    tar -xf "$(find usr/src -type f -name 'linux-source-*.tar.*')"
    cd ..
else
    dnf -q -y install gcc make bc bison flex elfutils-libelf-devel openssl openssl-devel perl \
        kmod lz4 zstd rpm-build dnf-plugins-core
    top=$PWD/unpacked
    dnf -q download --source --destdir "$top" "$(rpm -qf "/boot/config-$release")"
    dnf -q -y builddep "$top"/*.src.rpm
    rpm --define "_topdir $top" -i "$top"/*.src.rpm
    rpmbuild --define "_topdir $top" -bp "$top"/SPECS/*.spec
fi

# A source package may hold the upstream tree too, beside the one with its patches.
kbuild=$(find unpacked -maxdepth 5 -name MAINTAINERS ! -path '*vanilla*' | sort | tail -1)
[ -n "$kbuild" ] || { echo "the source package holds no kernel tree" >&2; exit 1; }
make -s -C "$(dirname "$kbuild")" mrproper
chmod -R a+rX "$(dirname "$kbuild")"
mv "$(dirname "$kbuild")" source
rm -rf unpacked
