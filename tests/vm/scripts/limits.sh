#!/usr/bin/env bash
# limits.sh PROGRAMS_FOLDER: the cases in which `watch` cannot observe everything, or is stopped. The guest starts with
# no RDMA module loaded.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=share/lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

# hiding FOLDER COMMAND...: runs the command with an empty file system mounted over the folder.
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

metrics() { exec 3<>/dev/tcp/127.0.0.1/9723 && printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3 && cat <&3; }
counts_hosts_objects() { metrics | grep -q '^rdmasan_live_objects.*"nvme_rdma"'; }
has_forgotten() { metrics | grep -q '^rdmasan_lost_events_total [1-9]' && ! counts_hosts_objects; }

counts_all_mrs() {
  local counted
  counted=$(metrics | awk '/^rdmasan_live_objects.*kind="mr"/ { sum += $2 } END { print sum + 0 }')
  ((counted > 100 && counted == $(rdma resource show mr | wc -l)))
}

# The controller is deleted while rdmasan is stopped, so the events of its releases overflow the buffer.
metrics_after_loss() {
  nvme_connect
  rdmasan watch --checks lifecycle --buffer-size 16K --metrics 9723 --settle 0 --quiet 2>metrics.log &
  wait_for "the watch to start" grep -q "press Ctrl-C" metrics.log
  wait_for "the first figures" counts_hosts_objects
  kill -STOP $!
  nvme_disconnect
  kill -CONT $!
  wait_for "the figures to drop" has_forgotten
  metrics
  # This time it is the events of a connection's creation that are lost.
  kill -STOP $!
  nvme_connect
  kill -CONT $!
  wait_for "the figures to rise" counts_all_mrs
  nvme_disconnect
  wait_for "the figures to drop again" has_forgotten
  kill -INT $!
  wait $!
}

refused() { REFUSE=$1 LD_PRELOAD=$programs/librefusals.so judged watch --detach-in-background -- "${@:2}"; }

without_kprobes() (
  trap 'echo 1 >/sys/kernel/debug/kprobes/enabled' EXIT
  echo 0 >/sys/kernel/debug/kprobes/enabled
  judged watch -- "$@"
)

programs=$1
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
record no_dumps refused dumps "$programs/busy_pd" fixed
record no_driver_probes refused probes "$programs/busy_pd" fixed
record no_kprobes without_kprobes "$programs/busy_pd" fixed
record metrics_after_loss metrics_after_loss
record full_disk full_disk
record interrupted interrupted
record older_connection judged watch -- sh -c "echo 1 >$nvme_controller/delete_controller; exit 3"
