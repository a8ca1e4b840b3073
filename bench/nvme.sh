#!/usr/bin/env bash
# nvme.sh BATCHES READS RESETS VARIANT...: counts the instructions of NVMe-oF reads and controller resets, in batches of
# these sizes. The variants `lifecycle` and `all` run under `watch` with those checks, and any other runs alone.
# shellcheck source=bench/counting.sh
source "${0%/*}/counting.sh"
# shellcheck source=share/lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

batches=$1 reads=$2 resets=$3
shift 3

read_blocks() { dd if="$nvme_disk" of=/dev/null bs=4K count="$reads" iflag=direct status=none; }

# The pause lets the target's releases and the watch's own work finish, so that they are counted too.
reset_and_rest() {
  nvme_resets "$resets"
  sleep 0.6
}

# The controller is connected under the watch, because a watch does not count the work of QPs that are older than it.
# The first reads and resets are left out: they load code from the host, and their stacks are new.
measure() {
  nvme_connect
  nvme_reset
  reads=10 read_blocks
  sleep 11
  for ((batch = 0; batch < batches; batch++)); do counted read "$1" "$reads" read_blocks; done
  for ((batch = 0; batch < batches; batch++)); do counted reset "$1" "$resets" reset_and_rest; done
  nvme_disconnect
}

if [[ $1 == --watched ]]; then
  measure "$2"
  exit
fi

unset RDMASAN_LAB_TRACES
# Only kmemleak's bookkeeping is counted, and not its scans. Most kernels have no such file.
{ echo scan=off >/sys/kernel/debug/kmemleak; } 2>/dev/null || true
nvme_target_start
for variant in "$@"; do
  case $variant in
    lifecycle | all)
      rdmasan watch --quiet --checks "$variant" -- bash "$0" "$batches" "$reads" "$resets" --watched "$variant"
      ;;
    *) measure "$variant" ;;
  esac
done
