# shellcheck shell=bash
# Counts what a command costs the whole guest, which must have been booted with --count-instructions.
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

# Sets `busy` to the microseconds in which the guest has not been idle, plus a constant.
read_busy_time() {
  local idle iowait
  read -r _ _ _ _ idle iowait _ </proc/stat
  busy=$((${EPOCHREALTIME/./} - (idle + iowait) * 10000))
}

# counted WORK VARIANT COUNT COMMAND...: prints "WORK VARIANT INSTRUCTIONS", for each of the command's COUNT operations.
counted() {
  read_busy_time
  local began=$busy
  "${@:4}"
  read_busy_time
  echo "$1 $2 $(((busy - began) * 125 / $3))"
}
