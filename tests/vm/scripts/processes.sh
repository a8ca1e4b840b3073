#!/usr/bin/env bash
# processes.sh PROGRAMS_FOLDER: runs programs that bind the verbs in different ways, and that end in different ways.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"
programs=$1
plugin=("$programs/opens_plugin" "$programs/libplugin.so")

record dlvsym judged run -- "$programs/binds_late"
record dlsym judged run -- "$programs/binds_late" dlsym
for ending in return _exit fail kill exec deepbind; do record "$ending" judged run -- "${plugin[@]}" "$ending"; done
record grandchild judged run -- sh -c '"$@" _exit; true' sh "${plugin[@]}"
record killed_grandchild judged run -- sh -c '"$@" kill; true' sh "${plugin[@]}"
record static judged run --allow-no-rdma -- sh -c "$programs/busy_pd fixed && $programs/linked_statically"
record asan judged run -- env ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 "$programs/with_asan"
record asan_fixed judged run -- "$programs/with_asan" fixed
REFUSE=dumps LD_PRELOAD=$programs/librefusals.so record no_dumps judged run -- "$programs/busy_pd" fixed
record lifecycle_twice judged run --checks lifecycle -- "$programs/destroyed_twice"
for clients in 1 3; do record "serves_$clients" judged run --timeout 60 -- "$programs/serves" "$clients"; done
record serves_forgets judged run --timeout 60 -- "$programs/serves" 3 forgets
record aborted_hang judged run --timeout 60 --abort-on-error --hang-after 1 -- "$programs/acks_wrong_cq"

silent_peer() {
  rdmasan run --report "$case_name.json" --hang-after 1 --settle 0 -- "$programs/serves" silent-peer &
  wait_for "the hang to be explained" grep -q "so far" "$case_name.out"
  kill -TERM $!
  wait $!
}
record silent_peer silent_peer
