#!/usr/bin/env bash
# guest.sh ROUNDS: runs the benchmarks that need a guest, each in turns with its baseline. It prints "WORK VARIANT
# NUMBER" for each sample, and a lower number is better.
# shellcheck source=share/lab/lib/nvme.sh
source "$RDMASAN_LAB/lib/nvme.sh"

timed() {
  local began=${EPOCHREALTIME/./}
  "${@:3}"
  echo "$1 $2 $((${EPOCHREALTIME/./} - began))"
}

# The controller is connected under the watch, because a watch does not count the work of QPs that are older than it.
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

# write_sample VARIANT [WRAPPER...]: prints the microseconds for each message, by perftest's own clock.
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
