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
