#!/usr/bin/env bash
# leftovers.sh MISTAKE...: watches the test module make each mistake. All but the last must leave the kernel usable.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"

for mistake in "$@"; do
  load="modprobe leftovers mistake=$mistake"
  case $mistake in
    none) script="modprobe keeper && $load && rmmod leftovers" ;;
    pool | session) script="$load rounds=4" ;;
    device) script="$load && rmmod leftovers && { rdma link delete rxe0 >/dev/null 2>&1 & sleep 1; }" ;;
    *) script="$load && rmmod leftovers" ;;
  esac
  record "$mistake" judged watch --detach-in-background --hang-after 4 --settle 8 -- sh -c "$script"
  modprobe -qr keeper
  [[ ! -e /sys/module/leftovers ]] || rmmod leftovers
done
