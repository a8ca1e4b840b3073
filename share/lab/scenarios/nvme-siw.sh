#!/usr/bin/env bash
# summary: NVMe-oF over Soft-iWARP: connect, I/O, reset, disconnect, remove the device. Needs --kernel debug
# options: CONFIGFS_FS BLK_DEV_RAM NVME_RDMA NVME_TARGET_RDMA RDMA_SIW
# timeout: 1500
# soft-roce: no

# shellcheck source=share/lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

siw_add
nvme_target_start
# Under KASAN, a target can take longer to set up a full-sized queue than siw waits for its reply.
nvme_connect nr_io_queues=1,queue_size=16
nvme_io
nvme_reset
nvme_io
promptly nvme_disconnect
nvme_target_stop
siw_remove
