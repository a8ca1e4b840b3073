#!/usr/bin/env bash
# summary: NVMe-oF as blktests runs it: 20 rounds, or $RDMASAN_ROUNDS, of modprobe, I/O and rmmod
# options: CONFIGFS_FS BLK_DEV_RAM NVME_RDMA NVME_TARGET_RDMA
# timeout: 900
# soft-roce: no

# shellcheck source=share/lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

rounds=${RDMASAN_ROUNDS:-20}
[[ $rounds =~ ^[1-9][0-9]*$ ]] || fail "RDMASAN_ROUNDS must be a positive number"

for ((round = 1; round <= rounds; round++)); do
  step "round $round of $rounds"
  rxe_add
  nvme_target_start
  nvme_connect
  nvme_io
  nvme_disconnect
  nvme_target_stop
  # ib_core and rdma_cm stay, because watch holds them.
  unload nvme_rdma nvmet_rdma nvmet
  rxe_remove
  unload rdma_rxe rdma_ucm ib_uverbs
done
