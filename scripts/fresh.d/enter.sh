#!/usr/bin/env bash
# enter.sh ROOT COMMAND...: makes ROOT the root, brings its clone up to date, and runs COMMAND in that.
# scripts/fresh starts this in new mount and PID namespaces, so no mount and no process outlives it.
set -euo pipefail
if (($$ != 1)); then
  echo "enter.sh: only scripts/fresh may run this" >&2
  exit 2
fi
root=$1
shift

mount --bind "$root" "$root"
cd "$root"
mount -t proc proc proc
mount --rbind /sys sys
mount --rbind /dev dev
cp --remove-destination --dereference /etc/hosts /etc/resolv.conf etc/
# The root shares the host's network, so the packages that it installs must start no server.
printf '#!/bin/sh\nexit 101\n' >usr/sbin/policy-rc.d
chmod 755 usr/sbin/policy-rc.d
# Unlike chroot, this leaves the tests free to make user namespaces.
pivot_root . mnt
hash -r
umount --lazy /mnt

as_user() {
  setpriv --reuid=user --regid=user --init-groups \
    env -i HOME=/home/user USER=user PATH=/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8 TERM="${TERM:-dumb}" "$@"
}

cd /home/user
as_user git config --global init.defaultBranch main
as_user git config --global advice.detachedHead false
rm -rf origin.git
as_user git clone --quiet --bare /srv/rdmasan.bundle origin.git
[[ -d rdmasan ]] || as_user git clone --quiet file:///home/user/origin.git rdmasan
cd rdmasan
as_user git fetch --quiet origin HEAD
as_user git checkout --quiet --force --detach FETCH_HEAD
as_user "$@"
