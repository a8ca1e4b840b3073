// The error path forgets to acknowledge the CM event. The twin has another thread do it while the destroy
// waits.
// expect: error unacked-event cm_id
// ending: hang
#include <pthread.h>

#include "rig.h"

static void* acknowledge(void* event) {
  usleep(200000);
  if (fixed) rdma_ack_cm_event(event);
  return NULL;
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rdma_event_channel* channel = rdma_create_event_channel();
  struct rdma_cm_id* id = dial(channel, NULL);
  struct rdma_cm_event* event;
  MUST(!rdma_get_cm_event(channel, &event));  // <- event_taken
  MUST(event->event == RDMA_CM_EVENT_REJECTED);
  pthread_t thread;
  MUST(!pthread_create(&thread, NULL, acknowledge, event));
  rdma_destroy_id(id);  // <- detected
  pthread_join(thread, NULL);
  rdma_destroy_event_channel(channel);
}
