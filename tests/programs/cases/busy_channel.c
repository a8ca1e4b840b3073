// A forgotten receive CQ holds the completion channel.
// expect: error destroy-busy comp_channel
// expect: error leak cq
#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_comp_channel* channel = ibv_create_comp_channel(rig.context);
  struct ibv_cq* send_cq = ibv_create_cq(rig.context, DEPTH, NULL, channel, 0);
  struct ibv_cq* receive_cq = ibv_create_cq(rig.context, DEPTH, NULL, channel, 0);  // <- holder_created
  ibv_destroy_cq(send_cq);
  if (fixed) ibv_destroy_cq(receive_cq);
  ibv_destroy_comp_channel(channel);  // <- detected
  close_rig(&rig);
}
