#!/usr/bin/env bash
# soak_program.sh BENCH_FOLDER ROUNDS: runs `churn` under `run` in a guest, and fails if the memory of either process
# grows in the last two fifths. The lists of recent objects are full by then if there are 6,000 rounds.
set -euo pipefail

rdmasan run --fail-on warning -- "$1/churn" all "$2" "$1/libconnection.so" | awk '
  { printf "after %d fifths, the program has %d KiB and rdmasan has %d KiB\n", NR, $1, $2 }
  NR == 3 { program = $1; own = $2 }
  NR > 3 && ($1 > program + 32 || $2 > own + 256) { print "that is not flat"; failed = 1 }
  END { exit failed }'
