#!/usr/bin/env bash
# summary: NFS/RDMA: mount, I/O, unmount, remove the device
# packages: nfs-kernel-server nfs-common netbase
# options: NFS_V4 NFSD_V4 SUNRPC_XPRT_RDMA
# timeout: 300

# shellcheck source=share/lab/lib/nfs.sh
source "$RDMASAN_LAB/lib/nfs.sh"

nfs_server_start
nfs_mount
nfs_io
nfs_umount
nfs_server_stop
rxe_remove
