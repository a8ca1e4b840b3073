#!/usr/bin/env bash
# repeats.sh RUNS SCENARIO...: runs the scenarios one after the other in this guest, RUNS times over.
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

for ((run = 1; run <= $1; run++)); do
  for name in "${@:2}"; do
    step "$name, run $run of $1"
    scenario=$RDMASAN_LAB/scenarios/$name.sh
    if grep -q '^# soft-roce: no' "$scenario"; then
      absent /sys/class/infiniband/rxe0 || rxe_remove
    else
      exists /sys/class/infiniband/rxe0 || rxe_add
    fi
    unshare --mount "$scenario"
  done
done
