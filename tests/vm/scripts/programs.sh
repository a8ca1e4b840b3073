#!/usr/bin/env bash
# programs.sh FOLDER NAME:ENDING...: each test program under `run`, and its fixed twin.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"
programs=$1
shift

# A hang must be explained while it hangs, so it is ended only once that has happened.
until_explained() {
  rdmasan run --report "$case_name.json" --hang-after 1 -- "$@" &
  wait_for "$case_name to be explained" grep -q "so far" "$case_name.out"
  kill -TERM $!
  wait $!
}

growing=()
for entry in "$@"; do
  name=${entry%:*}
  case ${entry#*:} in
    growth) growing+=("$name") ;;
    hang) record "$name" until_explained "$programs/$name" ;;&
    exit) record "$name" judged run --timeout 60 -- "$programs/$name" ;;&
    *) record "$name-fixed" judged run --timeout 60 -- "$programs/$name" fixed ;;
  esac
done

for name in "${growing[@]}"; do
  record "$name" judged run -- "$programs/$name" &
  record "$name-fixed" judged run -- "$programs/$name" fixed &
done
for name in "${growing[@]}"; do wait_for "$name to grow" grep -qs "so far: warning.growth" "$name.out"; done
touch stop
wait
