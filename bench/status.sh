#!/usr/bin/env bash
# status.sh HOARDS CHURN: counts the instructions of `status`, and of ten short programs under `run`, beside a
# neighbour that has no MRs, 10,000 and 100,000.
# shellcheck source=bench/counting.sh
source "${0%/*}/counting.sh"
hoards=$1 churn=$2
unset RDMASAN_LAB_TRACES

ask_status() { rdmasan status >/dev/null; }
# shellcheck disable=SC2016 # the inner shell expands it
run_children() { rdmasan run --quiet -- sh -c 'for _ in $(seq 10); do "$0" reconnect 5; done' "$churn" >/dev/null; }

# These load the code from the host.
ask_status
run_children
for count in 0 10000 100000; do
  exec {output}< <(exec "$hoards" "$count")
  read -ru "$output"
  kill -STOP $!
  for _ in 1 2; do
    counted status "$count" 1 ask_status
    counted children "$count" 1 run_children
  done
  kill -KILL $!
  ((count == 100000)) || patience=600 wait_for "the neighbour to end" absent "/proc/$!"
done
