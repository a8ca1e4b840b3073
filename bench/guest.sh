#!/usr/bin/env bash
# guest.sh ROUNDS: the lab's benchmarks, each beside its baseline. Prints "WORK VARIANT NUMBER" for each sample; less is better.
# shellcheck source=share/lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

timed() {
  local began=${EPOCHREALTIME/./}
  "${@:3}"
  echo "$1 $2 $((${EPOCHREALTIME/./} - began))"
}

# The controller is made inside the watch, which does not count the work of older QPs.
nvme_samples() {
  nvme_connect
  nvme_reset
  for _ in 1 2 3; do
    timed reads "$1" dd if="$nvme_disk" of=/dev/null bs=4K count=1000 iflag=direct status=none
    timed resets "$1" nvme_resets 4
  done
  nvme_disconnect
}

is_listening() { [[ -n $(ss -Hlt) ]]; }

# Microseconds for each message, from perftest's own clock.
write_sample() {
  local program=(ib_write_bw -F -s 64 -n 150000)
  "${@:2}" "${program[@]}" >/dev/null &
  wait_for "the server" is_listening
  "${@:2}" "${program[@]}" "$address" | awk -v variant="$1" '$1 == 64 { print "write", variant, 1 / $5 }'
  wait $!
}

if [[ $1 == --inside ]]; then
  nvme_samples "$2"
  exit
fi

unset RDMASAN_LAB_TRACES
nvme_target_start
for ((round = 0; round < $1; round++)); do
  baseline=plain
  for variant in lifecycle all; do
    bash "$0" --inside "$baseline"
    baseline=again
    rdmasan watch --quiet --checks $variant -- bash "$0" --inside $variant
  done
  write_sample plain
  write_sample all rdmasan run --quiet --
  write_sample again
done
