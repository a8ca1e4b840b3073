# shellcheck shell=bash
# RTRS, through RNBD, the block device that is built on it: a server that exports a RAM disk, and its client.
# shellcheck source=share/lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

rtrs_server_start() {
  step "starting the RNBD server"
  # The default queue of 512 requests would take 64 MB, and minutes under KASAN.
  modprobe rtrs_server sess_queue_depth=16
  modprobe -a brd rnbd_server rnbd_client
}

rtrs_connect() {
  step "mapping a disk over RTRS"
  put "sessname=lab path=ip:$address device_path=/dev/ram1" /sys/class/rnbd-client/ctl/map_device
  wait_for "the RNBD disk" exists /dev/rnbd0
}

rtrs_io() {
  step "writing and reading /dev/rnbd0"
  check_io /dev/rnbd0
}

rtrs_disconnect() {
  step "unmapping the disk"
  put normal /sys/block/rnbd0/rnbd/unmap_device
  wait_for "the RNBD disk to go" absent /sys/block/rnbd0
}

rtrs_unload() { unload rnbd_client rnbd_server rtrs_client rtrs_server rtrs_core; }
