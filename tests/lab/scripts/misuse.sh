#!/usr/bin/env bash
# The test module's mistakes, and the correct code nearest to each. What one case leaks is older than the next.
# shellcheck source=tests/lab/scripts/cases.sh
source "${0%/*}/cases.sh"
# shellcheck source=lab/lib/common.sh
source "$RDMASAN_LAB/lib/common.sh"

fresh_device() {
  rxe_remove
  rxe_add
}

record tidy judged watch -- sh -c 'modprobe misuse && rmmod misuse && modprobe misuse hasty=2 && rmmod misuse'
record transfer judged watch -- sh -c 'modprobe misuse forget=rw && rmmod misuse'
record kept judged watch -- modprobe misuse forget=pd
record older judged watch -- sh -c 'rmmod misuse && rdma link delete rxe0'
rxe_add
record slow judged watch -- modprobe misuse early=1 linger=4000
rmmod misuse
record busy judged watch -- sh -c 'modprobe misuse hasty=1 && rmmod misuse'
record after_dangling judged watch -- sh -c 'modprobe misuse && rmmod misuse'
fresh_device
record without_cm_id judged watch --settle 3 -- modprobe misuse early=1 forget=qp,srq,cq,share,pd
rmmod misuse
record everything judged watch -- sh -c 'modprobe misuse forget=ah,mr,qp,srq,cq,share,cm_id,pd && rmmod misuse'
