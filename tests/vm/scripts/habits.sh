#!/usr/bin/env bash
# Runs workloads on a Soft-RoCE device that has the habits of mlx5.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=share/lab/lib/nfs.sh
source "$RDMASAN_LAB/lib/nfs.sh"

watched() { judged watch --detach-in-background -- bash -c "source $RDMASAN_LAB/lib/nfs.sh; $1"; }
parameters=/sys/module/habits/parameters

modprobe habits
nfs_server_start
record mounts watched 'for _ in 1 2 3; do nfs_mount; nfs_io; nfs_umount; done'
record all_flushes watched "put 4 $parameters/poll_flushes"
record some_flushes watched "put 2 $parameters/poll_flushes"
record nested watched "put 1 $parameters/leaks; for _ in 1 2 3; do put 4 $parameters/poll_flushes; done"
rmmod habits
modprobe habits hides=1
record hidden watched "put 4 $parameters/poll_flushes"
