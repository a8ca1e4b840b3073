#!/usr/bin/env bash
# undescribed.sh FOLDER: the guest's RDMA core has neither BTF nor debug information. FOLDER/same has its unstripped
# modules, and FOLDER/other has the same files with other build ids.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"
nvme=$RDMASAN_LAB/scenarios/nvme.sh
definitions() { grep -c rdmasan_ /sys/kernel/tracing/kprobe_events; }

record refused judged watch -- true
record other_build judged watch --debug-dir "$1/other" -- true
record status rdmasan status --report status.json
record doctor rdmasan doctor
# shellcheck disable=SC2016 # the inner shell's parent is rdmasan
record killed rdmasan watch --debug-dir "$1/same" -- sh -c 'kill -KILL $PPID'
record left_by_killed definitions
record same_build judged watch --debug-dir "$1/same" -- bash "$nvme"
record left definitions
