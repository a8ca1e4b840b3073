#!/usr/bin/env bash
# summary: NVMe-oF with shared receive queues: connect, I/O, disconnect, remove the device
# options: CONFIGFS_FS BLK_DEV_RAM NVME_RDMA NVME_TARGET_RDMA
# timeout: 300

# shellcheck source=share/lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

nvme_target_use_srq
nvme_target_start
nvme_connect
[[ $(rdma resource show srq) == *srqn* ]] || fail "the target made no SRQ"
nvme_io
nvme_disconnect
nvme_target_stop
rxe_remove
