#!/usr/bin/env bash
# Loads every RDMA driver of the kernel, and prints whether each of its post and poll functions accepts a kprobe.
set -euo pipefail

find "/lib/modules/$(uname -r)/kernel/drivers/infiniband/"{hw,sw} -name '*.ko*' -printf '%f\n' | while read -r file; do
  module=${file%%.*}
  module=${module//-/_}
  # A driver for a hypervisor's device may refuse to load on another hypervisor.
  modprobe "$module" || { echo "unloadable $module -" && continue; }
  echo "$module"
done >modules
grep ^unloadable modules || true
awk 'NR == FNR { drivers["[" $1 "]"]; next }
     $4 in drivers && $2 ~ /[tT]/ && $3 !~ /^_|trace/ && $3 ~ /(post_send|post_recv|post_receive|poll_cq)(_nodrain)?$/ {
       print substr($4, 2, length($4) - 2), $3 }' modules /proc/kallsyms |
  while read -r module function; do
    answer=accepted
    echo "p $module:$function" 2>/dev/null >/sys/kernel/tracing/kprobe_events || answer=refused
    echo "$answer $module $function"
  done
