#!/usr/bin/env bash
# container.sh ROOT SHARE COMMAND...: runs COMMAND as a container engine would, as the first process of new PID, mount
# and network namespaces, with ROOT as its root and only the variables in SHARE/env. The container's /opt is a file
# system of its own, which holds a copy of the folder ./opt and ends with the container.
set -euo pipefail
if (($$ != 1)); then
  options=(--pid --fork --mount)
  # An RDMA device needs its network.
  [[ -e /dev/infiniband ]] || options+=(--net)
  ((EUID == 0)) || options+=(--map-root-user)
  exec unshare "${options[@]}" bash "$0" "$@"
fi
root=$1 share=$2
shift 2
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
mount --rbind /sys "$root/sys"
mount -t tmpfs tmpfs "$root/tmp"
mount -t tmpfs tmpfs "$root/opt"
[[ ! -d opt ]] || cp -a opt/. "$root/opt"
mkdir -p "$root$share"
mount --bind -o ro "$share" "$root$share"
mapfile -t variables <"$share/env"
exec env -i "${variables[@]}" /usr/sbin/chroot "$root" "$@"
