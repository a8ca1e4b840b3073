#!/usr/bin/env bash
# Cross-builds a small arm64 kernel with 64 KiB pages in build/arm64-64k, unless it is there. Debian has no such kernel.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/packages.sh

tree=build/arm64-64k
source=linux-source-6.12
options=$(cat share/lab/debug.config share/lab/debug-arm64.config scripts/arm64.d/64k.config)
[[ ! -e $tree/done || $(<"$tree/lab.config") != "$options" ]] || exit 0

install_missing "${cross_packages[@]}" make gcc flex bison bc pahole libelf-dev xz-utils
unpack_missing $source
rm -rf $tree
mkdir $tree
tar --extract --strip-components=1 --no-same-owner --file build/unpacked/$source/usr/src/$source.tar.xz --directory $tree
echo "$options" >$tree/lab.config
export ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-
make -s -C $tree KCONFIG_ALLCONFIG=lab.config allnoconfig
make -s -C $tree -j"${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" Image modules
touch $tree/done
