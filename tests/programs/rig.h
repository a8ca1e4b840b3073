// What the programs in cases/ share. Each of them makes one mistake. With the argument "fixed" it is its own
// twin, which does the same work correctly. Comments in a program tell tests/vm/test_run.py what to check:
// "expect: SEVERITY RULE RESOURCE" is a finding that rdmasan must report.
// "ending: hang" says that the mistake hangs the program.
// "data: lost" says that the program calls `check_data`, which the mistake makes print "data lost".
// "<- ROLE" marks a line that must be in the first expected finding's stack with that role.
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
// Waits for one turn of a daemon's loop. Returns false once the file `stop` exists.
bool keep_running(void);

struct rig open_rig(void);
void close_rig(struct rig* rig);

struct ibv_qp_init_attr qp_attributes(struct ibv_cq* cq);
struct ibv_qp* make_qp(const struct rig* rig, struct ibv_cq* cq);
// Connects the QP to the QP whose number is `peer`, or to itself if `peer` is 0.
void connect_qp(struct ibv_qp* qp, uint32_t peer);
void move_qp(struct ibv_qp* qp, enum ibv_qp_state state);
struct ibv_ah_attr own_route(void);

struct ibv_sge piece_of(const struct ibv_mr* mr);
// A request for an RDMA write within the rig's buffer.
struct ibv_send_wr write_request(const struct rig* rig, struct ibv_sge* piece, unsigned flags);
int post_write(const struct rig* rig, struct ibv_qp* qp, unsigned flags);
// Posts a signaled send, which needs a receive at the peer.
void post_message(const struct rig* rig, struct ibv_qp* qp);
void post_receive(const struct rig* rig, struct ibv_qp* qp);
struct ibv_wc collect(struct ibv_cq* cq);
// Makes a QP, posts one write of `piece`, waits for its completion and destroys the QP.
void write_once(const struct rig* rig, struct ibv_sge piece);
int send_depth(struct ibv_qp* qp);

// Prints "data intact" or "data lost".
void check_data(bool is_intact);
// Fills the memory with the value, writes its last bytes to the rig's buffer through the MR, and checks them.
void check_sent_data(const struct rig* rig, const struct ibv_mr* mr, char* memory, size_t size, char value);
void post_receive_into(struct ibv_qp* qp, const struct ibv_mr* mr, uint64_t wr_id);
struct ibv_mr* register_for_peers(const struct rig* rig, void* memory, size_t size);

struct rdma_cm_id* listen_on(struct rdma_event_channel* channel);
// Returns a new cm_id that has asked to connect to the listener. If the listener is NULL, the request goes to
// a port where nobody listens.
struct rdma_cm_id* dial(struct rdma_event_channel* channel, struct rdma_cm_id* listener);
void expect_event(struct rdma_event_channel* channel, enum rdma_cm_event_type type);
