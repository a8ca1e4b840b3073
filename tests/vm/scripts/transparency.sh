#!/usr/bin/env bash
# transparency.sh MPIRUN WORKLOAD...: each workload plain, under `run`, and under `run --checks lifecycle`.
# A workload that ends in -trim is run once, with all its ranks under one `run`. The programs are in the current folder.
# shellcheck source=tests/vm/scripts/cases.sh
source "${0%/*}/cases.sh"

mpirun=$1

# UCX must send everything through rxe0. Its check of a packet's GID does not work there, so that is turned off.
export UCX_TLS=rc_verbs,ud_verbs UCX_IB_GID_INDEX=1 UCX_UD_VERBS_ETH_DGID_CHECK=n UCX_RNDV_THRESH=8192
# RxM sizes its CQ by the number of peers, and the default asks for more entries than Soft-RoCE allows.
export FI_MR_CACHE_MONITOR=memhooks FI_UNIVERSE_SIZE=2

# process PROGRAM: runs one process of $run_name in $mode. Each rank is recorded as a case of its own.
process() {
  local name=$run_name-${OMPI_COMM_WORLD_RANK:-0}
  case $mode in
    plain) record "$name" "$1" ;;
    all) record "$name" judged run -- "$1" ;;
    lifecycle) record "$name" judged run --checks lifecycle -- "$1" ;;
  esac
}
export -f process record judged
export run_name mode

alone() { timeout 120 bash -c "process $1"; }
ranks() {
  local job=("$mpirun" --allow-run-as-root --oversubscribe -n 2 "$@")
  if [[ $mode == together ]]; then
    judged run --timeout 120 -- "${job[@]}" ./mpi_churn
  else
    timeout 120 "${job[@]}" bash -c "process ./mpi_churn"
  fi
}
# Open MPI takes UCX only on Mellanox adapters, unless it is told otherwise.
ranks_over_ucx() { ranks --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any "$@"; }

ranks_over_ofi() { ranks --mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include 'verbs;ofi_rxm' "$@"; }
ranks_over_uct() { ranks --mca pml ob1 --mca btl self,uct --mca btl_uct_memory_domains rxe0 "$@"; }

launch() {
  case $1 in
    ucp) alone ./ucp_churn ;;
    fabric) alone ./fabric_churn ;;
    mpi-ucx) ranks_over_ucx ;;
    # UCX's own hooks would make up for a failure of Open MPI's.
    mpi-ucx-opal) ranks_over_ucx --mca pml_ucx_opal_mem_hooks 1 -x UCX_MEM_MMAP_HOOK_MODE=none ;;
    # UCX's hook of sbrk hides a shrinking heap from Open MPI's hook of brk.
    mpi-ofi) ranks_over_ofi -x UCX_MEM_MMAP_HOOK_MODE=none ;;
    mpi-uct) ranks_over_uct -x UCX_MEM_MMAP_HOOK_MODE=none ;;
    mpi-ofi-trim) ranks_over_ofi ;;
    mpi-uct-trim) ranks_over_uct ;;
  esac
}

counters=/sys/class/infiniband/rxe0/ports/1/hw_counters
for workload in "${@:2}"; do
  modes=(plain all lifecycle)
  [[ $workload != *-trim ]] || modes=(together)
  for mode in "${modes[@]}"; do
    run_name=$workload-$mode
    before=$(<"$counters/sent_pkts")
    record "$run_name" launch "$workload"
    echo $(($(<"$counters/sent_pkts") - before)) >"$run_name.packets"
  done
done
