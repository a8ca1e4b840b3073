// Ready-made objects for the small programs. Each of those makes one mistake, and with the argument "fixed"
// it is its own twin, which does the same work correctly.
#pragma once

#include "common.h"

enum { DEPTH = 16, BUFFER_SIZE = 4096 };

extern char buffer[BUFFER_SIZE];

struct ibv_context* open_adapter(const char* name);
struct ibv_pd* make_pd(struct ibv_context* context);
struct ibv_cq* make_cq(struct ibv_context* context);
// Makes an RC QP that is connected to itself.
struct ibv_qp* make_qp(struct ibv_pd* pd, struct ibv_cq* cq);
// Returns the QP.
struct ibv_qp* connect_to_self(struct ibv_qp* qp);
struct ibv_sge piece_of(const struct ibv_mr* mr);
// Posts a signaled send of `piece`, and returns what ibv_post_send does.
int post_send(struct ibv_qp* qp, struct ibv_sge piece);
// Runs the adapters, and returns how many completions the CQ then gives.
int drain(struct ibv_cq* cq);
// Makes a QP, sends `piece` once, and destroys the QP.
void send_once(struct ibv_pd* pd, struct ibv_sge piece);
// Each of these gives its objects to mlx5dv_init_obj.
void expose_pd(struct ibv_pd* pd);
void expose_queues(struct ibv_qp* qp, struct ibv_cq* cq);
