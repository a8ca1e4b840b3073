#!/usr/bin/env bash
# attach.sh PROGRAMS_FOLDER GROUP...: `status` and `watch --pid` beside running programs. A GROUP is `main`, `further`,
# `real`, or the name of a program in cases/, which is followed from its start with its fixed twin.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"
programs=$1
shift

# serve NAME COMMAND...: starts a `hoards`, and sets server to its pid.
serve() {
  rm -f stop
  "${@:2}" >"$1.output" &
  wait_for "$1 to serve" grep -q serving "$1.output"
  server=$(pgrep -n '^hoards')
  echo "$server" >"$1.pid"
}

# attach NAME PID: returns once the probes are in place.
attach() {
  record "$1" judged watch --pid "$2" &
  wait_for "$1 to be attached" grep -qs "watching process" "$1.out"
}

until_it_grows() {
  attach "$1" "$server"
  wait_for "$1 to grow" grep -q "so far: warning.growth" "$1.out"
  touch stop
  wait
}

is_stopped() { [[ $(<"/proc/$1/stat") == *") T "* ]]; }

from_start() {
  STOP_AT_START=1 "${@:2}" >"$1.output" &
  local program=$!
  wait_for "$1 to stop" is_stopped $program
  attach "$1" $program
  kill -CONT $program
  wait $program || true
  wait
}

main() {
  serve leaking prlimit --memlock=$((8 << 20)) "$programs/hoards" 30
  record status rdmasan status --report status.json --report status.html
  record stranger rdmasan status --report stranger.json --pid 1
  record unprivileged status_without_root
  record unguarded status_without_root --unguarded
  until_it_grows leaking

  serve healthy "$programs/hoards" fixed
  attach killed "$server"
  pkill -KILL -x rdmasan
  record healthy judged watch --pid "$server" -- sleep 1
  touch stop
  wait
  from_start busy "$programs/busy_pd"
  from_start short prlimit --memlock=$((1 << 20)) setpriv --bounding-set -ipc_lock "$programs/fails_calls"
}

further() {
  serve static "$programs/hoards_statically" 0
  until_it_grows static

  # The program's file exists only in the container, and not even there any more.
  # shellcheck disable=SC2016 # the container's shell expands it
  serve contained unshare --pid --fork --mount-proc sh -c 'mount -t tmpfs none /mnt && cp "$0" /mnt && exec /mnt/hoards 0' "$programs/hoards"
  rm "/proc/$server/root/mnt/hoards"
  record container rdmasan status --report container.json
  until_it_grows contained

  serve terminated "$programs/hoards" 5
  attach terminated "$server"
  kill -TERM "$server"
  wait
}

is_listening() { [[ -n $(ss -Hlt) || $(rdma resource show cm_id) == *LISTEN* ]]; }

# beside NAME SERVER CLIENT
beside() {
  local words
  read -ra words <<<"$2"
  "${words[@]}" >"$1.output" &
  local server=$!
  wait_for "the server of $1" is_listening
  attach "$1" $server
  read -ra words <<<"$3"
  "${words[@]}" >/dev/null
  wait $server
  wait
}

real() {
  beside rping "rping -s -C 5" "rping -c -C 5 -a $address"
  beside ucmatose "ucmatose -c 8" "ucmatose -c 8 -s $address"
  beside rdma_server rdma_server "rdma_client -s $address"
  beside ib_write_bw "ib_write_bw -F -n 300 -s 64" "ib_write_bw -F -n 300 -s 64 $address"
  beside fi_pingpong "fi_pingpong -p verbs -e msg -I 10 -S 64" "fi_pingpong -p verbs -e msg -I 10 -S 64 $address"
}

for group in "$@"; do
  if [[ -e $programs/$group ]]; then
    from_start "$group" "$programs/$group"
    from_start "$group-fixed" "$programs/$group" fixed
  else
    "$group"
  fi
done
