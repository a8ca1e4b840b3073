#include "rig.h"

#include <arpa/inet.h>
#include <signal.h>

enum { ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ, IPV4_GID = 1 };

bool fixed;
char buffer[BUFFER_SIZE];

void give_up(const char* condition, const char* file, int line) {
  fprintf(stderr, "%s:%d: %s does not hold: %s\n", file, line, condition, strerror(errno));
  _exit(99);
}

void read_arguments(int argc, char** argv) {
  fixed = argc > 1 && strcmp(argv[1], "fixed") == 0;
  if (!getenv("STOP_AT_START")) return;
  // A test attaches to the process now. Like a server that has run for a while, it has loaded its provider.
  ibv_free_device_list(ibv_get_device_list(NULL));
  raise(SIGSTOP);
}

bool keep_running(void) {
  usleep(100000);
  return access("stop", F_OK) != 0;
}

struct rig open_rig(void) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  MUST(devices && devices[0]);
  struct rig rig = {.context = ibv_open_device(devices[0])};
  ibv_free_device_list(devices);
  MUST(rig.context);
  rig.pd = ibv_alloc_pd(rig.context);
  rig.cq = ibv_create_cq(rig.context, 256, NULL, NULL, 0);
  MUST(rig.pd && rig.cq);
  rig.mr = ibv_reg_mr(rig.pd, buffer, sizeof buffer, ACCESS);
  MUST(rig.mr);
  return rig;
}

// Like most programs, this ignores whether each release succeeded.
void close_rig(struct rig* rig) {
  ibv_dereg_mr(rig->mr);
  ibv_destroy_cq(rig->cq);
  ibv_dealloc_pd(rig->pd);
  ibv_close_device(rig->context);
}

struct ibv_qp_init_attr qp_attributes(struct ibv_cq* cq) {
  return (struct ibv_qp_init_attr){.send_cq = cq,
                                   .recv_cq = cq,
                                   .qp_type = IBV_QPT_RC,
                                   .cap = {.max_send_wr = DEPTH,
                                           .max_recv_wr = DEPTH,
                                           .max_send_sge = 1,
                                           .max_recv_sge = 1,
                                           .max_inline_data = 64}};
}

struct ibv_qp* make_qp(const struct rig* rig, struct ibv_cq* cq) {
  struct ibv_qp_init_attr attributes = qp_attributes(cq);
  struct ibv_qp* qp = ibv_create_qp(rig->pd, &attributes);
  MUST(qp);
  return qp;
}

struct ibv_ah_attr own_route(void) {
  struct ibv_ah_attr route = {.is_global = 1, .port_num = 1, .grh = {.sgid_index = IPV4_GID, .hop_limit = 1}};
  MUST(inet_pton(AF_INET6, "::ffff:192.0.2.1", route.grh.dgid.raw) == 1);
  return route;
}

void connect_qp(struct ibv_qp* qp, uint32_t peer) {
  struct ibv_qp_attr to = {.qp_state = IBV_QPS_INIT,
                           .port_num = 1,
                           .qp_access_flags = ACCESS,
                           .path_mtu = IBV_MTU_1024,
                           .dest_qp_num = peer ? peer : qp->qp_num,
                           .max_dest_rd_atomic = 1,
                           .max_rd_atomic = 1,
                           .min_rnr_timer = 12,
                           .timeout = 20,
                           .retry_cnt = 7,
                           .rnr_retry = 7,
                           .ah_attr = own_route()};
  MUST(!ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
  to.qp_state = IBV_QPS_RTR;
  MUST(!ibv_modify_qp(qp, &to,
                      IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
  to.qp_state = IBV_QPS_RTS;
  MUST(!ibv_modify_qp(qp, &to,
                      IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                          IBV_QP_MAX_QP_RD_ATOMIC));
}

void move_qp(struct ibv_qp* qp, enum ibv_qp_state state) {
  struct ibv_qp_attr to = {.qp_state = state};
  MUST(!ibv_modify_qp(qp, &to, IBV_QP_STATE));
}

struct ibv_sge piece_of(const struct ibv_mr* mr) {
  return (struct ibv_sge){.addr = (uintptr_t)mr->addr, .length = 32, .lkey = mr->lkey};
}

struct ibv_send_wr write_request(const struct rig* rig, struct ibv_sge* piece, unsigned flags) {
  return (struct ibv_send_wr){
      .sg_list = piece,
      .num_sge = 1,
      .opcode = IBV_WR_RDMA_WRITE,
      .send_flags = flags,
      .wr.rdma = {.remote_addr = (uintptr_t)buffer + BUFFER_SIZE / 2, .rkey = rig->mr->rkey}};
}

int post_write(const struct rig* rig, struct ibv_qp* qp, unsigned flags) {
  struct ibv_sge piece = piece_of(rig->mr);
  struct ibv_send_wr request = write_request(rig, &piece, flags), *refused;
  return ibv_post_send(qp, &request, &refused);
}

void post_message(const struct rig* rig, struct ibv_qp* qp) {
  struct ibv_sge piece = piece_of(rig->mr);
  struct ibv_send_wr request = {.sg_list = &piece,
                                .num_sge = 1,
                                .opcode = IBV_WR_SEND,
                                .send_flags = IBV_SEND_SIGNALED},
                     *refused;
  MUST(!ibv_post_send(qp, &request, &refused));
}

void post_receive(const struct rig* rig, struct ibv_qp* qp) {
  struct ibv_sge piece = {.addr = (uintptr_t)buffer, .length = 1024, .lkey = rig->mr->lkey};
  struct ibv_recv_wr request = {.sg_list = &piece, .num_sge = 1}, *refused;
  MUST(!ibv_post_recv(qp, &request, &refused));
}

struct ibv_wc collect(struct ibv_cq* cq) {
  struct ibv_wc completion;
  while (ibv_poll_cq(cq, 1, &completion) == 0) usleep(200);
  return completion;
}

void write_once(const struct rig* rig, struct ibv_sge piece) {
  struct ibv_qp* qp = make_qp(rig, rig->cq);
  connect_qp(qp, 0);
  struct ibv_send_wr request = write_request(rig, &piece, IBV_SEND_SIGNALED), *refused;
  MUST(!ibv_post_send(qp, &request, &refused));
  collect(rig->cq);
  ibv_destroy_qp(qp);
}

int send_depth(struct ibv_qp* qp) {
  struct ibv_qp_attr now;
  struct ibv_qp_init_attr granted;
  MUST(!ibv_query_qp(qp, &now, IBV_QP_CAP, &granted));
  return (int)granted.cap.max_send_wr;
}

void check_data(bool is_intact) {
  puts(is_intact ? "data intact" : "data lost");
  fflush(stdout);
}

void check_sent_data(const struct rig* rig, const struct ibv_mr* mr, char* memory, size_t size, char value) {
  memset(memory, value, size);
  struct ibv_sge piece = piece_of(mr);
  piece.addr = (uintptr_t)memory + size - piece.length;
  write_once(rig, piece);
  check_data(buffer[BUFFER_SIZE / 2] == value);
}

void post_receive_into(struct ibv_qp* qp, const struct ibv_mr* mr, uint64_t wr_id) {
  struct ibv_sge piece = {.addr = (uintptr_t)mr->addr, .length = mr->length, .lkey = mr->lkey};
  struct ibv_recv_wr request = {.wr_id = wr_id, .sg_list = &piece, .num_sge = 1}, *refused;
  MUST(!(qp->srq ? ibv_post_srq_recv(qp->srq, &request, &refused) : ibv_post_recv(qp, &request, &refused)));
}

struct ibv_mr* register_for_peers(const struct rig* rig, void* memory, size_t size) {
  struct ibv_mr* mr = ibv_reg_mr(rig->pd, memory, size, ACCESS);
  MUST(mr);
  return mr;
}

static struct sockaddr_in own_address(uint16_t port) {
  return (struct sockaddr_in){
      .sin_family = AF_INET, .sin_port = port, .sin_addr.s_addr = inet_addr("192.0.2.1")};
}

struct rdma_cm_id* listen_on(struct rdma_event_channel* channel) {
  struct sockaddr_in address = own_address(0);
  struct rdma_cm_id* id;
  MUST(!rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
  MUST(!rdma_bind_addr(id, (struct sockaddr*)&address) && !rdma_listen(id, 8));
  return id;
}

struct rdma_cm_id* dial(struct rdma_event_channel* channel, struct rdma_cm_id* listener) {
  struct sockaddr_in address = own_address(listener ? rdma_get_src_port(listener) : htons(9));
  // The cm_id has no QP, but needs a fresh QP number: the CM rejects one that it has seen lately as a stale
  // connection.
  static unsigned calls;
  struct rdma_conn_param parameters = {.qp_num = ((unsigned)getpid() << 12 | (++calls & 0xfff)) & 0xffffff};
  struct rdma_cm_id* id;
  MUST(!rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
  MUST(!rdma_resolve_addr(id, NULL, (struct sockaddr*)&address, 5000));
  expect_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
  MUST(!rdma_resolve_route(id, 5000));
  expect_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
  MUST(!rdma_connect(id, &parameters));
  return id;
}

void expect_event(struct rdma_event_channel* channel, enum rdma_cm_event_type type) {
  struct rdma_cm_event* event;
  MUST(!rdma_get_cm_event(channel, &event) && event->event == type);
  rdma_ack_cm_event(event);
}
