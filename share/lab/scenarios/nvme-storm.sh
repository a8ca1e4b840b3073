#!/usr/bin/env bash
# summary: NVMe-oF: 25 quick resets, disconnect, wait for the releases, remove the device
# options: CONFIGFS_FS BLK_DEV_RAM NVME_RDMA NVME_TARGET_RDMA
# timeout: 300

# shellcheck source=share/lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

nvme_target_start
nvme_connect
nvme_resets "${RDMASAN_RESETS:-25}"
nvme_disconnect
wait_for "the target to release its connections" disconnected
nvme_target_stop
rxe_remove
