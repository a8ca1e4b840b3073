#!/usr/bin/env bash
# soak.sh RESETS: resets an NVMe controller that often. It must run as the command of `rdmasan watch`, and fails if the
# watch's memory grows after the first fifth of the resets.
# shellcheck source=share/lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

max_growth=1024 # KiB

nvme_target_start
nvme_connect
for fifth in 1 2 3 4 5; do
  nvme_resets $(($1 / 5))
  memory=$(awk '$1 == "RssAnon:" { print $2 }' "/proc/$PPID/status")
  echo "after $((fifth * $1 / 5)) resets, watch has $memory KiB"
  ((memory <= ${first:=$memory} + max_growth)) || fail "its memory is not flat"
done
nvme_io
nvme_disconnect
nvme_target_stop
rxe_remove
