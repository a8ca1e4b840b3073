// What the test programs share. Each has a mistake, and without it is its own fixed twin: give it the
// argument "fixed". Its `expect:` lines say what rdmasan must find, and `<- ROLE` marks the line that the
// stack of that role must hold.
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
_Noreturn void give_up(const char* condition, const char* file, int line);

enum { DEPTH = 16, BUFFER_SIZE = 4096 };

struct rig {
  struct ibv_context* context;
  struct ibv_pd* pd;
  struct ibv_cq* cq;
  struct ibv_mr* mr;
};

extern bool fixed;
extern char buffer[BUFFER_SIZE];

void read_arguments(int argc, char** argv);
// One turn of a daemon's loop. False once the file `stop` exists.
bool keep_running(void);

struct rig open_rig(void);
void close_rig(struct rig* rig);

struct ibv_qp_init_attr qp_attributes(struct ibv_cq* cq);
struct ibv_qp* make_qp(const struct rig* rig, struct ibv_cq* cq);
// Connects the QP to itself, unless `peer` gives another's number.
void connect_qp(struct ibv_qp* qp, uint32_t peer);
void move_qp(struct ibv_qp* qp, enum ibv_qp_state state);
struct ibv_ah_attr own_route(void);

struct ibv_sge piece_of(const struct ibv_mr* mr);
// An RDMA write within the rig's buffer.
struct ibv_send_wr write_request(const struct rig* rig, struct ibv_sge* piece, unsigned flags);
int post_write(const struct rig* rig, struct ibv_qp* qp, unsigned flags);
void post_receive(const struct rig* rig, struct ibv_qp* qp);
struct ibv_wc collect(struct ibv_cq* cq);
// On a QP of its own, to completion.
void write_once(const struct rig* rig, struct ibv_sge piece);
int send_depth(struct ibv_qp* qp);

struct rdma_cm_id* listen_on(struct rdma_event_channel* channel);
// A new id with a connection request on its way to the listener, or to a port where nobody listens.
struct rdma_cm_id* dial(struct rdma_event_channel* channel, struct rdma_cm_id* listener);
void expect_event(struct rdma_event_channel* channel, enum rdma_cm_event_type type);
