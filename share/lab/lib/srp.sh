# shellcheck shell=bash
# SRP over rdma_cm: the kernel's LIO target on a RAM disk, and its initiator.
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

srp_port=5555
srp_fabric=/sys/kernel/config/target/srpt
srp_store=/sys/kernel/config/target/core/iblock_1/disk

# Sets srp_group.
srp_target_start() {
  step "starting the SRP target"
  local gid
  modprobe -a brd target_core_iblock ib_srpt
  mkdir -p "$srp_store"
  put udev_path=/dev/ram2 "$srp_store/control"
  put 1 "$srp_store/enable"
  # A target is named by the second half of its port's first GID, and an initiator by its address.
  read -r gid </sys/class/infiniband/rxe0/ports/1/gids/0
  srp_group=$srp_fabric/${gid:20}/tpgt_1
  mkdir -p "$srp_group/lun/lun_0" "$srp_group/acls/$address/lun_0"
  ln -s "$srp_store" "$srp_group/lun/lun_0/disk"
  ln -s "$srp_group/lun/lun_0" "$srp_group/acls/$address/lun_0/disk"
  put "$srp_port" "$srp_fabric/discovery_auth/rdma_cm_port"
  put 1 "$srp_group/enable"
}

srp_target_stop() {
  step "stopping the SRP target"
  put 0 "$srp_group/enable"
  put 0 "$srp_fabric/discovery_auth/rdma_cm_port"
  rm "$srp_group/acls/$address/lun_0/disk" "$srp_group/lun/lun_0/disk"
  rmdir "$srp_group/acls/$address"{/lun_0,} "$srp_group/lun/lun_0" "$srp_group" "${srp_group%/*}" \
    "$srp_store" "${srp_store%/*}"
}

# Sets srp_disk.
srp_connect() {
  step "logging in over SRP"
  local guid
  modprobe -a sd_mod ib_srp
  read -r guid </sys/module/ib_srpt/parameters/srpt_service_guid
  put "id_ext=${guid#0x},ioc_guid=${guid#0x},dest=$address:$srp_port" /sys/class/infiniband_srp/srp-rxe0-1/add_target
  wait_for "the SRP disk" srp_find_disk
}

# The node comes a moment before the disk can be opened.
srp_find_disk() { srp_disk=$(compgen -G '/dev/sd[a-z]') && { true <"$srp_disk"; } 2>/dev/null; }

srp_io() {
  step "writing and reading $srp_disk"
  check_io "$srp_disk"
}

srp_disconnect() {
  step "logging out"
  put 1 "$(compgen -G '/sys/class/srp_remote_ports/port-*/delete')"
  wait_for "the connections to close" disconnected
}
