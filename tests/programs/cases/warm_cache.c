// A registration cache has no limit, and grows for ever. The twin's cache fills and then levels off.
// expect: warning growth mr
#include "rig.h"

static struct ibv_mr* cache[4096];

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  int size = 0;
  while (keep_running()) {
    if (size < (fixed ? 20 : 4096)) cache[size++] = ibv_reg_mr(rig.pd, buffer, 64, 0);  // <- created
  }
  if (!fixed) return 0;
  while (size > 0) ibv_dereg_mr(cache[--size]);
  close_rig(&rig);
}
