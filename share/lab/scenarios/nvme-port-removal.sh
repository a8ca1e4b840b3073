#!/usr/bin/env bash
# summary: NVMe-oF: close the target's port under heavy I/O, then remove the device
# options: CONFIGFS_FS BLK_DEV_RAM NVME_RDMA NVME_TARGET_RDMA
# timeout: 300

# shellcheck source=share/lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

nvme_target_start
nvme_connect
nvme_load_start
step "closing the port"
promptly nvme_port_close
promptly nvme_disconnect
promptly nvme_target_stop
promptly rxe_remove
