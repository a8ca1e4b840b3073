// serves CLIENTS [forgets]: a daemon that frees each connection, and keeps its listener until it exits. With
// "forgets" it leaks each connection's MR. Each client is a child process.
// serves silent-peer: the daemon never disconnects, so its client blocks in rdma_disconnect.
#include <netinet/in.h>
#include <string.h>
#include <sys/wait.h>

#include "rig.h"

static struct rdma_cm_id* accept_one(struct rdma_event_channel* channel) {
  struct rdma_cm_event* event;
  MUST(!rdma_get_cm_event(channel, &event) && event->event == RDMA_CM_EVENT_CONNECT_REQUEST);
  struct rdma_cm_id* id = event->id;
  rdma_ack_cm_event(event);
  struct ibv_qp_init_attr attributes = qp_attributes(NULL);
  MUST(!rdma_create_qp(id, NULL, &attributes) && !rdma_accept(id, NULL));
  expect_event(channel, RDMA_CM_EVENT_ESTABLISHED);
  return id;
}

static void be_client(const char* port) {
  struct rdma_addrinfo hints = {.ai_port_space = RDMA_PS_TCP}, *address;
  struct ibv_qp_init_attr attributes = qp_attributes(NULL);
  struct rdma_cm_id* id;
  MUST(!rdma_getaddrinfo("192.0.2.1", port, &hints, &address));
  MUST(!rdma_create_ep(&id, address, NULL, &attributes) && !rdma_connect(id, NULL));
  rdma_disconnect(id);
  rdma_destroy_ep(id);
  rdma_freeaddrinfo(address);
}

int main(int argc, char** argv) {
  MUST(argc > 1);
  if (strcmp(argv[1], "client") == 0) return be_client(argv[2]), 0;
  struct rdma_event_channel* channel = rdma_create_event_channel();
  struct rdma_cm_id* listener = listen_on(channel);
  char port[8];
  snprintf(port, sizeof port, "%u", ntohs(rdma_get_src_port(listener)));
  const bool is_silent = strcmp(argv[1], "silent-peer") == 0;
  for (int left = is_silent ? 1 : atoi(argv[1]); left > 0; --left) {
    if (fork() == 0) execl(argv[0], argv[0], "client", port, NULL);
    struct rdma_cm_id* id = accept_one(channel);
    struct ibv_mr* mr = ibv_reg_mr(id->pd, buffer, sizeof buffer, 0);  // <- created
    if (is_silent) pause();
    expect_event(channel, RDMA_CM_EVENT_DISCONNECTED);
    rdma_disconnect(id);
    if (argc < 3) ibv_dereg_mr(mr);
    rdma_destroy_qp(id);
    rdma_destroy_id(id);
    wait(NULL);
  }
  exit(0);
}
