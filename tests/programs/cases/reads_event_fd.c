// An event is read straight from the descriptor, where no hook sees it, and is never acknowledged.
// expect: error stuck-teardown cq
// ending: hang
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_comp_channel* channel = ibv_create_comp_channel(rig.context);
  struct ibv_cq* cq = ibv_create_cq(rig.context, DEPTH, NULL, channel, 0);  // <- created
  struct ibv_qp* qp = make_qp(&rig, cq);
  connect_qp(qp, 0);
  uint64_t event;
  MUST(!ibv_req_notify_cq(cq, 0) && !post_write(&rig, qp, IBV_SEND_SIGNALED));
  MUST(read(channel->fd, &event, sizeof event) == sizeof event);
  collect(cq);
  if (fixed) ibv_ack_cq_events(cq, 1);
  ibv_destroy_qp(qp);
  ibv_destroy_cq(cq);  // <- detected
  ibv_destroy_comp_channel(channel);
  close_rig(&rig);
}
