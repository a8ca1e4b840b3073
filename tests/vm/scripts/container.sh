#!/usr/bin/env bash
# container.sh CONTAINER_SCRIPT ROOT PROGRAMS_FOLDER: runs the programs of ./opt in a container with that root, and a
# program that hangs in a PID namespace.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

contained() { judged run --timeout 120 --share /tmp/share -- bash "$container" "$root" /tmp/share "$@"; }
container=$1 root=$2 programs=$3

until_explained() {
  rdmasan run --report "$case_name.json" --hang-after 1 -- unshare --pid --fork --mount-proc "$@" &
  wait_for "$case_name to be explained" grep -q "so far" "$case_name.out"
  # The first process of a namespace ignores SIGTERM.
  kill -KILL "$(pgrep --parent "$(pgrep --parent $!)")"
  wait $!
}

record leak contained /opt/forgets_mr
record fixed contained /opt/forgets_mr fixed
record bypass contained /opt/bypasses
record hang until_explained "$programs/arms_once"
