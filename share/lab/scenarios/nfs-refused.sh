#!/usr/bin/env bash
# summary: NFS/RDMA: a mount that is refused, then remove the device
# packages: nfs-kernel-server nfs-common netbase
# options: NFS_V4 SUNRPC_XPRT_RDMA
# timeout: 300

# shellcheck source=share/lab/lib/nfs.sh
source "$RDMASAN_LAB/lib/nfs.sh"

# A mount that hangs must not keep the device from being removed, since that shows what it holds.
mount_failed=0
(promptly nfs_mount_refused) || mount_failed=1
promptly rxe_remove
exit "$mount_failed"
