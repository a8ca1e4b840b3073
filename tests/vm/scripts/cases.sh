# shellcheck shell=bash

# record NAME COMMAND...: saves the command's output as NAME.out and its status as NAME.status, for the tests to read.
# It also sets case_name for `judged`.
record() {
  local status=0
  case_name=$1
  shift
  "$@" >"$case_name.out" 2>&1 || status=$?
  echo "$status" >"$case_name.status"
}

# judged SUBCOMMAND ARGUMENT...: runs rdmasan, and saves the current case's JSON report and trace.
judged() { rdmasan "$1" --report "$case_name.json" --trace "$case_name.trace" "${@:2}"; }

# status_without_root ARGUMENT...: saves the current case's JSON report. It goes by way of /dev/shm, because this folder
# belongs to whoever runs the tests.
status_without_root() {
  local status=0
  setpriv --bounding-set -all rdmasan status --report /dev/shm/status.json "$@" || status=$?
  cp /dev/shm/status.json "$case_name.json"
  return "$status"
}

# with_slow_tcp COMMAND...: qperf 0.4.11's server sends its port over TCP before it listens on it, so a quick client is
# rejected now and then. Soft-RoCE does not go through lo, and is not slowed.
with_slow_tcp() {
  tc qdisc add dev lo root netem delay 200ms
  "$@"
  tc qdisc delete dev lo root
}
