#!/usr/bin/env bash
# Times `rdmasan explain` beside `grep -c`, on an ordinary kernel log and on one long line.
# Usage: explain.sh [LOG_TO_REPEAT]. Needs 1 GB in $TMPDIR, and GNU time.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
rdmasan=${RDMASAN:-$source/build/rdmasan}
sample=$(<"${1:-$source/tests/fixtures/logs/healthy.txt}")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

measure() {
  local label=$1 megabytes=$2
  shift 2
  /usr/bin/time -q -f '%e %U %S %M' -o "$work/time" "$@" "$work/log" >"$work/out" || true
  awk -v label="$label" -v size="$megabytes" '{
    printf "%-28s %5d MB  %6.2f s  %6.2f s of CPU  %5.0f MB/s  %4.0f MB of memory\n",
      label, size, $1, $2 + $3, size / ($1 > 0 ? $1 : 0.01), $4 / 1024 }' "$work/time"
}

for megabytes in 100 1000; do
  head -c "${megabytes}MB" <(yes "$sample") >"$work/log"
  measure "explain" "$megabytes" "$rdmasan" explain
  measure "grep -c WARNING" "$megabytes" grep -c WARNING
done
for megabytes in 10 100; do
  head -c "${megabytes}MB" <(yes "$sample") | tr '\n' ' ' >"$work/log"
  measure "explain, one line" "$megabytes" "$rdmasan" explain
done
