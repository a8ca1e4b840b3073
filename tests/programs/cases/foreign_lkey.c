// A send uses an MR of another PD than its QP's. The twin's MR is valid, and is addressed by an iova of its
// own.
// expect: error bad-sge mr
#include <unistd.h>

#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_pd* other = ibv_alloc_pd(rig.context);
  const uint64_t iova = 0x10000 + (uintptr_t)buffer % getpagesize();
  struct ibv_mr* mr = ibv_reg_mr_iova(fixed ? rig.pd : other, buffer, 100, iova, 0);  // <- created
  write_once(&rig, (struct ibv_sge){.addr = iova, .length = 100, .lkey = mr->lkey});  // <- detected
  ibv_dereg_mr(mr);
  ibv_dealloc_pd(other);
  close_rig(&rig);
}
