#!/usr/bin/env bash
# repeats.sh RUNS SCENARIO...: runs each scenario RUNS times, with one watch for each scenario.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

if [[ $1 == --inside ]]; then
  for ((run = 0; run < $2; run++)); do
    exists /sys/class/infiniband/rxe0 || rxe_add
    unshare --mount "$RDMASAN_LAB/scenarios/$3.sh"
  done
else
  for name in "${@:2}"; do record "$name" judged watch --detach-in-background -- bash "$0" --inside "$1" "$name"; done
fi
