#!/usr/bin/env bash
# devices.sh SOFT_ROCE DISK: the last step of the boot, with the host's own tools. Each argument is yes or no.
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

if modprobe -q configfs || [[ -d /sys/kernel/config ]]; then
  mount -t configfs configfs /sys/kernel/config
fi
if [[ $1 == yes ]]; then
  rxe_add
elif command -v ip >/dev/null; then
  if modprobe -q dummy; then netdev_add; else ip link set lo up; fi
fi
if [[ $2 == yes ]]; then
  modprobe -qa crc32c virtio_blk ext4 || true # they may be built in
  wait_for "the scratch disk" exists /dev/vda
  mkdir -p /scratch
  mount -t ext4 /dev/vda /scratch
fi
