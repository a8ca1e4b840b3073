#!/usr/bin/env bash
# unloaded.sh SCENARIO...: runs the scenarios, and unloads their modules, which makes any lost memory an error.
# On a kernel with kmemleak, it then prints what that finds.
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

bash "${0%/*}/repeats.sh" 1 "$@"
# RDS is left to its scenarios, because its unload can crash.
for module in nvme_rdma nvmet_rdma ib_iser ib_isert ib_srp ib_srpt rpcrdma rdma_rxe siw rdmavt; do
  if exists "/sys/module/$module" && is_unused "$module"; then promptly rmmod "$module"; fi
done
if exists /sys/kernel/debug/kmemleak; then kmemleak_report; fi
