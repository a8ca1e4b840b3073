# shellcheck shell=bash

# record NAME COMMAND...: keeps its output and status for the tests. `judged` finds the name here.
record() {
  local status=0
  case_name=$1
  shift
  "$@" >"$case_name.out" 2>&1 || status=$?
  echo "$status" >"$case_name.status"
}

# judged SUBCOMMAND ARGUMENT...: rdmasan, with the case's JSON report and trace.
judged() { rdmasan "$1" --report "$case_name.json" --trace "$case_name.trace" "${@:2}"; }
