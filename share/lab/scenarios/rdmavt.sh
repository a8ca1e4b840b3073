#!/usr/bin/env bash
# summary: rdmavt: allocate and free ten CQs. Needs the test module of --bug rdmavt-cq
# options: INFINIBAND_RDMAVT MODULE_UNLOAD
# timeout: 120
# soft-roce: no

# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

modprobe -qn rdmasan_rvt || fail "the module rdmasan_rvt is absent: add --bug rdmavt-cq, with or without --control"
step "registering an rdmavt device"
modprobe -a ib_uverbs rdmasan_rvt
wait_for "rvt0" exists /sys/class/infiniband/rvt0
step "allocating and freeing ten CQs"
put 10 /sys/module/rdmasan_rvt/parameters/cycle_cqs
step "unloading rdmasan_rvt"
unload rdmasan_rvt
