#!/usr/bin/env bash
# summary: NVMe-oF: remove the device while connected
# options: CONFIGFS_FS BLK_DEV_RAM NVME_RDMA NVME_TARGET_RDMA
# timeout: 300

# shellcheck source=share/lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

nvme_target_start
nvme_connect
nvme_io
rxe_remove
nvme_wait_until_gone
nvme_target_stop
