#!/usr/bin/env bash
# summary: NVMe-oF: 25 quick resets, disconnect, and remove the device without waiting for the releases
# options: CONFIGFS_FS BLK_DEV_RAM NVME_RDMA NVME_TARGET_RDMA
# timeout: 300

# shellcheck source=share/lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

nvme_target_start
nvme_connect
nvme_resets 25
nvme_disconnect
nvme_target_stop
promptly rxe_remove
