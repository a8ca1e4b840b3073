// An AH is destroyed twice. The twin makes thousands, so that addresses come round again.
// expect: error use-after-destroy ah
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_ah_attr route = own_route();
  for (int i = 0; i < (fixed ? 1200 : 1); i++) {
    struct ibv_ah* ah = ibv_create_ah(rig.pd, &route);  // <- created
    MUST(ah && !ibv_destroy_ah(ah));                    // <- destroyed
    if (!fixed) ibv_destroy_ah(ah);                     // <- detected
  }
  close_rig(&rig);
}
