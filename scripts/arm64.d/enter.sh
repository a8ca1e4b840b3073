#!/usr/bin/env bash
# enter.sh PROJECT ROOT COMMAND...: runs COMMAND in the arm64 root, as an ordinary user.
# scripts/arm64 starts this in new user and mount namespaces, so the host keeps its own mounts and binary formats.
set -euo pipefail
if [[ $(</proc/self/uid_map) == *4294967295 ]]; then
  echo "enter.sh: only scripts/arm64 may run this" >&2
  exit 2
fi
project=$1 root=$2
shift 2

# share PATH [PLACE]: shows a file or folder of the host in the root, at the same path or at PLACE.
share() {
  local place=$root${2:-$1}
  if [[ -d $1 ]]; then mkdir -p "$place"; else mkdir -p "${place%/*}" && : >>"$place"; fi
  mount --rbind "$1" "$place"
}

mkdir -p "$root/mnt" "$root/tmp"
if ! mount -t binfmt_misc binfmt_misc "$root/mnt"; then
  echo "enter.sh: a user namespace can have binary formats of its own only since Linux 6.7" >&2
  exit 1
fi
# The bytes are the start of an arm64 ELF program, and their mask.
printf ':arm64:M::%s:%s:%s:FP' \
  '\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00' \
  '\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff' \
  "$project/build/unpacked/qemu-user-static/usr/bin/qemu-aarch64-static" >"$root/mnt/register"

mount -t tmpfs tmpfs "$root/tmp"
export RDMASAN_CACHE=${RDMASAN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rdmasan}
mkdir -p "$RDMASAN_CACHE"
for path in /proc /sys /dev /etc/hosts /etc/resolv.conf "$project" "$RDMASAN_CACHE" "$PWD"; do share "$path"; done

# QEMU, apt and the tools that build modules are the host's own, because they would be too slow under emulation.
share /usr/lib/x86_64-linux-gnu
for path in /lib64 /usr/lib/gcc-cross /usr/aarch64-linux-gnu /usr/share/qemu /usr/lib/apt/methods; do share "$path"; done
[[ ! -d /usr/libexec/gcc-cross ]] || share /usr/libexec/gcc-cross
for path in /usr/bin/{qemu-system-aarch64,apt-get,apt-cache,dpkg-deb,xz,make,aarch64-linux-gnu-*}; do share "$path"; done
share /usr/bin/kmod /usr/local/bin/depmod

export CROSS_COMPILE=aarch64-linux-gnu-
PATH=/usr/local/bin:/usr/sbin:/usr/bin TMPDIR=/tmp exec "$(command -v unshare)" --map-user=1000 --map-group=1000 --root="$root" --wd="$PWD" "$@"
