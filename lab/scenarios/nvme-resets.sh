#!/usr/bin/env bash
# summary: NVMe-oF: 200 controller resets, or $RDMASAN_RESETS
# options: CONFIGFS_FS BLK_DEV_RAM NVME_RDMA NVME_TARGET_RDMA
# timeout: 900

# shellcheck source=lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

resets=${RDMASAN_RESETS:-200}
[[ $resets =~ ^[1-9][0-9]*$ ]] || fail "RDMASAN_RESETS must be a positive number"

nvme_target_start
nvme_connect
nvme_io
step "resetting the controller $resets times"
for ((reset = 0; reset < resets; reset++)); do
  nvme_reset
done
nvme_io
nvme_disconnect
nvme_target_stop
rxe_remove
