#!/usr/bin/env bash
# repeats.sh RUNS SCENARIO...: each scenario that often, every time under a watch of its own.
# shellcheck source=tests/lab/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"
runs=$1
shift

for name in "$@"; do
  for ((run = 1; run <= runs; run++)); do
    exists /sys/class/infiniband/rxe0 || rxe_add
    record "$name-$run" judged watch --detach-in-background -- unshare --mount "$RDMASAN_LAB/scenarios/$name.sh"
  done
done
