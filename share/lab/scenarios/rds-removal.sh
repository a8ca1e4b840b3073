#!/usr/bin/env bash
# summary: RDS: remove the device while connected, then unload rds_rdma
# options: RDS_RDMA MODULE_UNLOAD
# timeout: 300

# shellcheck source=share/lab/lib/rds.sh
source "$RDMASAN_LAB/lib/rds.sh"

rds_load
rds_io
promptly rxe_remove
rds_unload
