#!/usr/bin/env bash
# kmemleak.sh SCENARIO...: watches the scenarios and the unloading of their modules, and then asks kmemleak.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

if [[ $1 == --inside ]]; then
  bash "${0%/*}/repeats.sh" 1 "${@:2}"
  # An unload makes a module's lost memory an error. RDS is left to its scenarios, because its unload can crash.
  for module in nvme_rdma nvmet_rdma ib_iser ib_isert ib_srp ib_srpt rpcrdma rdma_rxe siw rdmavt; do
    if exists "/sys/module/$module" && is_unused "$module"; then promptly rmmod "$module"; fi
  done
else
  record watch judged watch --hang-after 15 --settle 20 -- bash "$0" --inside "$@"
  # The watch must be over, because its maps hold pointers to the lost blocks.
  record kmemleak kmemleak_report
fi
