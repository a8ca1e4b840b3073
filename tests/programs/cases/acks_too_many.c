// One acknowledgement too many hangs a CQ's destroy as surely as one too few.
// expect: error unacked-event cq
// ending: hang
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  ibv_ack_cq_events(rig.cq, fixed ? 0 : 1);  // <- event_acked
  close_rig(&rig);                           // <- detected
}
