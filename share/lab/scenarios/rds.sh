#!/usr/bin/env bash
# summary: RDS: exchange messages, unload rds_rdma, remove the device
# options: RDS_RDMA MODULE_UNLOAD
# timeout: 300

# shellcheck source=share/lab/lib/rds.sh
source "$RDMASAN_LAB/lib/rds.sh"

rds_load
rds_io
promptly rds_unload
rxe_remove
