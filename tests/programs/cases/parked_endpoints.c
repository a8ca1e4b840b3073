// Evicted endpoints wait on a list that nothing drains. They stay reachable, so a heap checker sees no leak.
// expect: warning growth qp
#include "rig.h"

static struct ibv_qp* parked[4096];
static int waiting;

static void drain(void) {
  while (waiting > 0) ibv_destroy_qp(parked[--waiting]);
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  while (keep_running() && waiting < 4096) {
    parked[waiting++] = make_qp(&rig, rig.cq);  // <- created
    if (fixed && waiting == 12) drain();
  }
  if (!fixed) return 0;
  drain();
  close_rig(&rig);
}
