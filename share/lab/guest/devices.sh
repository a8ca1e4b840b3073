#!/usr/bin/env bash
# devices.sh yes|no: the last step of the boot, with the host's own tools. "yes" adds Soft-RoCE.
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

if modprobe -q configfs || [[ -d /sys/kernel/config ]]; then
  mount -t configfs configfs /sys/kernel/config
fi
if [[ $1 == yes ]]; then
  rxe_add
elif command -v ip >/dev/null; then
  ip link set lo up
fi
