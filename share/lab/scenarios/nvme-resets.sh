#!/usr/bin/env bash
# summary: NVMe-oF: 200 controller resets, or $RDMASAN_RESETS
# options: CONFIGFS_FS BLK_DEV_RAM NVME_RDMA NVME_TARGET_RDMA
# timeout: 900

# shellcheck source=share/lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

nvme_target_start
nvme_connect
nvme_io
nvme_resets 200
nvme_io
nvme_disconnect
nvme_target_stop
rxe_remove
