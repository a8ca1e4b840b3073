#!/usr/bin/env bash
# registrations.sh VERBS_LOAD VARIANT...: counts the instructions of registering and deregistering an MR on Soft-RoCE.
# The variant `run` runs under `run`, `pid` under `watch --pid`, and any other alone.
# shellcheck source=bench/counting.sh
source "${0%/*}/counting.sh"

count=2000
program=(env "LD_LIBRARY_PATH=/usr/lib/$(uname -m)-linux-gnu" "$1" batches "$count")
shift
unset RDMASAN_LAB_TRACES
mkdir -p "$scratch"
cd "$scratch"
mkfifo input output

# The pause lets rdmasan finish its own work, so that it is counted too.
let_it_work() {
  echo >&"$to_program"
  read -ru "$from_program"
  sleep 0.6
}

for variant in "$@"; do
  wrapper=()
  [[ $variant != run ]] || wrapper=(rdmasan run --quiet --)
  "${wrapper[@]}" "${program[@]}" <input >output &
  exec {to_program}>input {from_program}<output
  read -ru "$from_program"
  if [[ $variant == pid ]]; then
    rdmasan watch --quiet --buffer-size 256M --pid $! 2>watch.log {to_program}>&- &
    wait_for "the watch to start" grep -qs "watching process" watch.log
  fi
  # The first batch is left out, because its stacks are new.
  let_it_work
  for _ in 1 2; do counted register "$variant" "$count" let_it_work; done
  exec {to_program}>&-
  wait $!
  wait
  exec {from_program}<&-
done
