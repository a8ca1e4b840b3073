# shellcheck shell=bash
# NVMe over Fabrics: the kernel's target on a RAM disk, and its host.
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

nvme_nqn=nqn.2024-01.test.rdmasan:lab
nvme_subsystem=/sys/kernel/config/nvmet/subsystems/$nvme_nqn
nvme_port=/sys/kernel/config/nvmet/ports/1

nvme_target_start() {
  step "starting the NVMe target"
  modprobe -a brd nvmet_rdma nvme_rdma
  mkdir "$nvme_subsystem" "$nvme_subsystem/namespaces/1" "$nvme_port"
  put 1 "$nvme_subsystem/attr_allow_any_host"
  put /dev/ram0 "$nvme_subsystem/namespaces/1/device_path"
  put 1 "$nvme_subsystem/namespaces/1/enable"
  put rdma "$nvme_port/addr_trtype"
  put ipv4 "$nvme_port/addr_adrfam"
  put "$address" "$nvme_port/addr_traddr"
  put 4420 "$nvme_port/addr_trsvcid"
  ln -s "$nvme_subsystem" "$nvme_port/subsystems/"
}

# Before nvme_target_start: the target's connections will share receive queues.
nvme_target_use_srq() {
  unload nvmet_rdma
  modprobe nvmet_rdma use_srq=1
}

# The target drops the port's connections.
nvme_port_close() { rm -f "$nvme_port/subsystems/$nvme_nqn"; }

nvme_target_stop() {
  step "stopping the NVMe target"
  nvme_port_close
  rmdir "$nvme_port" "$nvme_subsystem/namespaces/1" "$nvme_subsystem"
}

# nvme_connect [OPTION=VALUE,...]: sets nvme_controller (its sysfs folder) and nvme_disk.
# shellcheck disable=SC2120 # the options are for other workloads
nvme_connect() {
  step "connecting over NVMe/RDMA"
  local fabrics reply
  exec {fabrics}<>/dev/nvme-fabrics
  echo "transport=rdma,traddr=$address,trsvcid=4420,nqn=$nvme_nqn${1:+,$1}" >&"$fabrics"
  read -r reply <&"$fabrics" # instance=N,cntlid=M
  exec {fabrics}>&-
  reply=${reply%%,*}
  nvme_controller=/sys/class/nvme/nvme${reply#instance=}
  wait_for "the NVMe disk" nvme_find_disk
}

# The node comes a moment before the disk can be opened.
nvme_find_disk() { nvme_disk=$(compgen -G '/dev/nvme*n1') && { true <"$nvme_disk"; } 2>/dev/null; }

nvme_is_live() {
  local state
  read -r state <"$nvme_controller/state" && [[ $state == live ]]
}

nvme_io() {
  step "writing and reading $nvme_disk"
  check_io "$nvme_disk"
}

nvme_reset() {
  put 1 "$nvme_controller/reset_controller"
  wait_for "the controller to come back" nvme_is_live
}

# nvme_resets COUNT: that many resets, or $RDMASAN_RESETS, with no pause.
nvme_resets() {
  local resets=${RDMASAN_RESETS:-$1} reset
  [[ $resets =~ ^[1-9][0-9]*$ ]] || fail "RDMASAN_RESETS must be a positive number"
  step "resetting the controller $resets times"
  for ((reset = 0; reset < resets; reset++)); do
    nvme_reset
  done
}

# Keeps large reads and writes in flight until they fail, which they do when the controller is deleted.
nvme_load_start() {
  step "loading $nvme_disk"
  for _ in 1 2; do
    while dd if=/dev/zero of="$nvme_disk" bs=256K count=32 oflag=direct conv=nocreat,notrunc; do :; done 2>/dev/null &
    while dd if="$nvme_disk" of=/dev/null bs=256K count=32 iflag=direct; do :; done 2>/dev/null &
  done
  wait_for "the load to be under way" nvme_is_busy
}

# With multipath, requests are counted on the controller's hidden disk.
nvme_is_busy() {
  local reads writes
  read -r reads _ _ _ writes _ <"$(compgen -G "$nvme_controller/nvme*n1/stat")" && ((reads > 8 && writes > 8))
}

nvme_disconnect() {
  step "disconnecting"
  put 1 "$nvme_controller/delete_controller"
  nvme_wait_until_gone
}

nvme_wait_until_gone() { wait_for "the controller to go" absent "$nvme_controller"; }
