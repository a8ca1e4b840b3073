#!/usr/bin/env bash
# programs.sh PROGRAMS_FOLDER NAME:ENDING...: runs each test program and its fixed twin under `run`. ENDING is exit,
# hang or growth. If it is plain, the program alone is run, without rdmasan.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"
programs=$1
shift

# rdmasan must explain a hang while the program still hangs, so the program is ended only after that.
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
    plain) record "$name-plain" "$programs/$name" ;;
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
for name in "${growing[@]}"; do patience=180 wait_for "$name to grow" grep -qs "so far: warning.growth" "$name.out"; done
touch stop
wait
