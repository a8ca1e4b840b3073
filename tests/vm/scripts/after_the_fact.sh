#!/usr/bin/env bash
# after_the_fact.sh SCENARIO: runs it with no rdmasan, and only then looks at what it has left.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

bash "$RDMASAN_LAB/scenarios/$1.sh" &>scenario.log &
scenario=$!
# Under emulation, looking all the time would starve the steps that have a time limit.
patience=300 wait_for "the teardown" grep -qE "^== (removing|unloading|disconnecting)" scenario.log
is_in_trouble() {
  record status nice -n 19 rdmasan status --hang-after 5 --report status.json
  [[ $(<status.status) == 23 ]]
}
patience=300 wait_for "the trouble" is_in_trouble
kill "$scenario" 2>/dev/null || true
record unprivileged status_without_root
record watch judged watch --hang-after 5 --settle 1 --checks lifecycle -- true
