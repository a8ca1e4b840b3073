#!/bin/sh
# The initramfs's /init, run by BusyBox. It makes a root out of the host's files, and hands over to the agent.
# shellcheck disable=SC2154 # the host writes the variables of /settings
set -eu
export PATH=/bin
/bin/busybox --install -s /bin
# Letting process 1 exit would bury the failed step's message under a panic.
trap 'echo "rdmasan lab: setting up the guest failed"; sleep 1; reboot -f' EXIT
echo "rdmasan lab: init"
# shellcheck source=/dev/null
. /settings

mount_at() { # TYPE SOURCE FOLDER OPTIONS
  [ -d "$3" ] || mkdir -p "$3"
  mount -t "$1" -o "$4" "$2" "$3"
}

mount_share() { # TAG FOLDER OPTIONS
  mount_at 9p "$1" "$2" "trans=virtio,version=9p2000.L,msize=512000,$3"
}

for module in /modules/*.ko; do
  [ ! -e "$module" ] || insmod "$module"
done

mount_share host /host ro,cache=loose
layers=/host
if [ -n "$package_layer" ]; then
  mount_share packages /packages ro,cache=loose
  layers=/host:/packages
fi
mount_at tmpfs tmpfs /changes mode=755
mkdir /changes/upper /changes/work
mount_at overlay overlay /guest "lowerdir=$layers,upperdir=/changes/upper,workdir=/changes/work"

mount_at proc proc /guest/proc rw
mount_at sysfs sysfs /guest/sys rw
mount_at devtmpfs devtmpfs /guest/dev rw
mount_at tmpfs tmpfs /guest/dev/shm mode=1777
mount_at tmpfs tmpfs /guest/run mode=755
mkdir /guest/run/lock
# A kernel may be built without any of these.
{
  mount_at devpts devpts /guest/dev/pts ptmxmode=666 || true
  mount_at tracefs tracefs /guest/sys/kernel/tracing rw || true
  mount_at debugfs debugfs /guest/sys/kernel/debug rw || true
  mount_at bpf bpf /guest/sys/fs/bpf rw || true
} 2>/guest/dev/null
ln -s /proc/self/fd /guest/dev/fd
ln -s fd/0 /guest/dev/stdin
ln -s fd/1 /guest/dev/stdout
ln -s fd/2 /guest/dev/stderr

echo "$needed_folders" | while IFS= read -r folder; do
  [ -e "/guest$folder" ] || mount_at none "/host$folder" "/guest$folder" bind
done
# cache=mmap allows shared mappings. Since 6.4 it also delays writes, unless directio is given.
[ -z "$shared_folder" ] || mount_share folder "/guest$shared_folder" cache=mmap,directio
mount_share traces /guest/run/rdmasan/traces cache=none
mount_at none "/host$modules" /guest/lib/modules bind
# The host's blacklists and options are about the host's kernel.
[ ! -d /guest/etc/modprobe.d ] || mount_at tmpfs tmpfs /guest/etc/modprobe.d mode=755

if [ -e /config ]; then
  mount_at tmpfs tmpfs /guest/boot mode=755
  cp /config "/guest/boot/config-$(uname -r)"
fi

hostname rdmasan-lab
# shellcheck disable=SC3045 # BusyBox has it, and verbs programs pin memory
ulimit -l unlimited
RDMASAN_LAB=$lab PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot /guest bash "$lab/guest/devices.sh" "$soft_roce" "$has_disk"

# The port appears some time after its driver.
until set -- /guest/dev/vport*p1 && [ -e "$1" ]; do sleep 0.05; done
# The boot was quiet for speed. From here on the console log gets all but debug messages.
dmesg -n 7
exec switch_root /guest "$agent" "${1#/guest}"
