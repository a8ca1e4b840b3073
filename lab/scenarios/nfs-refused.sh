#!/usr/bin/env bash
# summary: NFS/RDMA: a mount that is refused, then remove the device
# packages: nfs-kernel-server nfs-common netbase
# options: NFS_V4 SUNRPC_XPRT_RDMA
# timeout: 300

# shellcheck source=lab/lib/nfs.sh
source "$RDMASAN_LAB/lib/nfs.sh"

promptly nfs_mount_refused
promptly rxe_remove
