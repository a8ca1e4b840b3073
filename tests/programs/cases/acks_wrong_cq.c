// The events of two CQs are both acknowledged on the last one.
// expect: error unacked-event cq
// ending: hang
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_comp_channel* channel = ibv_create_comp_channel(rig.context);
  struct ibv_cq* cqs[2];
  for (int i = 0; i < 2; i++) {
    cqs[i] = ibv_create_cq(rig.context, DEPTH, NULL, channel, 0);
    struct ibv_qp* qp = make_qp(&rig, cqs[i]);
    connect_qp(qp, 0);
    MUST(!ibv_req_notify_cq(cqs[i], 0) && !post_write(&rig, qp, IBV_SEND_SIGNALED));
    void* unused;
    MUST(!ibv_get_cq_event(channel, &cqs[i], &unused));  // <- event_taken
    collect(cqs[i]);
    ibv_destroy_qp(qp);
  }
  ibv_ack_cq_events(cqs[fixed ? 0 : 1], 1);
  ibv_ack_cq_events(cqs[1], 1);
  ibv_destroy_cq(cqs[0]);  // <- detected
  ibv_destroy_cq(cqs[1]);
  ibv_destroy_comp_channel(channel);
  close_rig(&rig);
}
