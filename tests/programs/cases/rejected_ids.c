// A server keeps the cm_id of each connection that it rejects.
// expect: warning growth cm_id
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rdma_event_channel *server = rdma_create_event_channel(), *client = rdma_create_event_channel();
  struct rdma_cm_id* listener = listen_on(server);
  while (keep_running()) {
    struct rdma_cm_id* caller = dial(client, listener);
    struct rdma_cm_event* request;
    MUST(!rdma_get_cm_event(server, &request));  // <- created
    struct rdma_cm_id* id = request->id;
    rdma_reject(id, NULL, 0);
    rdma_ack_cm_event(request);
    if (fixed) rdma_destroy_id(id);
    expect_event(client, RDMA_CM_EVENT_REJECTED);
    rdma_destroy_id(caller);
  }
  rdma_destroy_id(listener);
  rdma_destroy_event_channel(server);
  rdma_destroy_event_channel(client);
}
