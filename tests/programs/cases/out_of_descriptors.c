// A create fails for lack of file descriptors. The note must show who holds them.
// expect: note exhaustion event_channel
#include <sys/resource.h>

#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rdma_event_channel* channels[64];
  int count = 0;
  MUST(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}));
  while (count < (fixed ? 8 : 64)) {
    channels[count] = rdma_create_event_channel();  // <- holder_created
    if (!channels[count]) break;
    count++;
  }
  while (count > 0) rdma_destroy_event_channel(channels[--count]);
}
