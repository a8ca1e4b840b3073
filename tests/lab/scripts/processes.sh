#!/usr/bin/env bash
# processes.sh FOLDER: the ways in which programs bind the verbs, and end.
# shellcheck source=tests/lab/scripts/cases.sh
source "${0%/*}/cases.sh"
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
