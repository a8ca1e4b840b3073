#!/usr/bin/env bash
# summary: NFS/RDMA: unload the driver while mounted
# packages: nfs-kernel-server nfs-common netbase
# options: NFS_V4 NFSD_V4 SUNRPC_XPRT_RDMA MODULE_UNLOAD
# timeout: 300

# shellcheck source=share/lab/lib/nfs.sh
source "$RDMASAN_LAB/lib/nfs.sh"

nfs_server_start
nfs_mount
nfs_io
# The mount stays: with no device to reach its server through, unmounting would only wait for timeouts.
rxe_unload
nfs_server_stop
