#!/usr/bin/env bash
# What `watch` does when it cannot see, or is stopped. It starts with no RDMA module loaded.
# shellcheck source=tests/lab/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

# shellcheck disable=SC2016 # the inner shell expands them
hiding() { unshare --mount sh -c 'mount -t tmpfs none "$0" && exec "$@"' "$@"; }

interrupted() {
  rdmasan watch --report "$case_name.json" 2>watch.log &
  wait_for "the watch to start" grep -q "press Ctrl-C" watch.log
  nvme_connect
  kill -INT $!
  wait $!
}

killed() {
  rdmasan watch --trace killed.trace 2>killed.log &
  wait_for "the watch to start" grep -q "press Ctrl-C" killed.log
  kill -KILL $!
  wait $! || rdmasan report --report "$case_name.json" killed.trace
}

full_disk() {
  mkdir small
  mount -t tmpfs -o size=8K none small
  rdmasan watch --checks lifecycle --report "$case_name.json" --trace small/trace -- bash -c "source $RDMASAN_LAB/lib/nvme.sh
    cat /dev/zero >small/filler || true; nvme_connect; nvme_resets 8; nvme_disconnect"
}

record no_root setpriv --bounding-set -all --inh-caps -all rdmasan watch -- true
record no_btf hiding /sys/kernel/btf rdmasan watch -- true
record no_rdma hiding /lib/modules rdmasan watch -- true
record idle judged watch -- true
record doctor rdmasan doctor
record missing judged watch -- no-such-program
record timeout judged watch --timeout 1 -- sh -c 'sleep 999; true'
record overflow judged watch --buffer-size 16K -- bash -c "source $RDMASAN_LAB/lib/nvme.sh
  rxe_add; nvme_target_start; nvme_connect; nvme_disconnect; nvme_target_stop; rxe_remove"
rxe_add
nvme_target_start
probes='cat /sys/kernel/debug/kprobes/list /sys/kernel/tracing/enabled_functions; /usr/sbin/bpftool link'
record lifecycle_probes rdmasan watch --checks lifecycle -- sh -c "$probes"
record all_probes rdmasan watch -- sh -c "$probes"
record killed killed
record no_probes sh -c "$probes"
record full_disk full_disk
record interrupted interrupted
record older_connection judged watch -- sh -c "echo 1 >$nvme_controller/delete_controller; exit 3"
