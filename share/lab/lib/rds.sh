# shellcheck shell=bash
# RDS over RDMA, between the device's two addresses. Its connections last until rds_rdma is unloaded.
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

rds_load() { modprobe rds_rdma; }

rds_io() {
  step "exchanging messages over RDS"
  rdmasan-rds-echo "$address" "$second_address"
  connected || fail "RDS did not use RDMA"
}

rds_unload() {
  step "unloading rds_rdma"
  wait_for "rds_rdma to be unused" is_unused rds_rdma
  rmmod rds_rdma
}
