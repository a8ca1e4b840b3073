// Setting up a listener skips its cleanup when a step fails.
// expect: warning leak event_channel
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rdma_event_channel* channel = rdma_create_event_channel();  // <- created
  struct rdma_cm_id* id;
  MUST(rdma_create_id(channel, &id, NULL, (enum rdma_port_space)0x7777) != 0);
  if (fixed) rdma_destroy_event_channel(channel);
}
