// A cm_id is destroyed inside the handler of its own event, before that event is acknowledged.
// expect: error unacked-event cm_id
// ending: hang
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rdma_event_channel *server = rdma_create_event_channel(), *client = rdma_create_event_channel();
  struct rdma_cm_id *listener = listen_on(server), *caller = dial(client, listener);
  struct rdma_cm_event* event;
  MUST(!rdma_get_cm_event(server, &event));
  struct rdma_cm_id* id = event->id;
  MUST(!rdma_accept(id, &(struct rdma_conn_param){.qp_num = 0xdcba}));
  rdma_ack_cm_event(event);
  expect_event(client, RDMA_CM_EVENT_CONNECT_RESPONSE);
  MUST(!rdma_establish(caller));
  expect_event(server, RDMA_CM_EVENT_ESTABLISHED);
  rdma_destroy_id(caller);

  MUST(!rdma_get_cm_event(server, &event));  // <- event_taken
  MUST(event->event == RDMA_CM_EVENT_DISCONNECTED);
  if (fixed) rdma_ack_cm_event(event);
  rdma_destroy_id(id);  // <- detected
  rdma_destroy_id(listener);
  rdma_destroy_event_channel(server);
  rdma_destroy_event_channel(client);
}
