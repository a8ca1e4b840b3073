// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Gives Soft-RoCE three habits of mlx5: post ops that take no kprobe, memory that is allocated for each
// completion vector when its first CQ is created, and objects that are created inside the creation of a QP.
#include <linux/delay.h>
#include <linux/module.h>
#include <rdma/ib_verbs.h>

enum { VECTORS = 64, SENDS = 4 };

// If set, the driver never frees what it allocates for a QP after its nested create.
static bool leaks;
module_param(leaks, bool, 0644);
// If set, the op that posts receives is a stub with nothing behind it that could be probed.
static bool hides;
module_param(hides, bool, 0);

static struct ib_device* device;
static struct ib_device_ops original;
static int original_vectors;
static void* vectors[VECTORS];
static void* volatile last_block;

int habits_post_send(struct ib_qp* qp, const struct ib_send_wr* wr, const struct ib_send_wr** bad,
                     bool drain);
noinline int habits_post_send(struct ib_qp* qp, const struct ib_send_wr* wr, const struct ib_send_wr** bad,
                              bool drain) {
  return original.post_send(qp, wr, bad);
}

static notrace int habits_post_send_nodrain(struct ib_qp* qp, const struct ib_send_wr* wr,
                                            const struct ib_send_wr** bad) {
  return habits_post_send(qp, wr, bad, false);
}

static notrace int hidden_post_recv(struct ib_qp* qp, const struct ib_recv_wr* wr,
                                    const struct ib_recv_wr** bad) {
  return original.post_recv(qp, wr, bad);
}

// The type of the last argument depends on the kernel.
static int create_cq(struct ib_cq* cq, const struct ib_cq_init_attr* attributes, void* caller) {
  void** vector = &vectors[attributes->comp_vector % VECTORS];

  if (!*vector) *vector = kzalloc(256, GFP_KERNEL);
  return original.create_cq(cq, attributes, caller);
}

static int create_qp(struct ib_qp* qp, struct ib_qp_init_attr* attributes, struct ib_udata* udata) {
  struct ib_pd* nested = ib_alloc_pd(qp->device, 0);

  if (!IS_ERR(nested)) ib_dealloc_pd(nested);
  last_block = kzalloc(96, GFP_KERNEL);
  if (!leaks) kfree(last_block);
  return original.create_qp(qp, attributes, udata);
}

// Writing N flushes three unsignaled sends and then a signaled one, polls N of them, and destroys the QP.
static int poll_flushes(const char* value, const struct kernel_param* parameter) {
  struct ib_cq_init_attr cq_attributes = {.cqe = 16};
  struct ib_pd* pd = ib_alloc_pd(device, 0);
  struct ib_cq* cq = ib_create_cq(device, NULL, NULL, NULL, &cq_attributes);
  struct ib_qp_init_attr attributes = {.send_cq = cq,
                                       .recv_cq = cq,
                                       .qp_type = IB_QPT_RC,
                                       .sq_sig_type = IB_SIGNAL_REQ_WR,
                                       .cap = {.max_send_wr = 8, .max_recv_wr = 1}};
  struct ib_qp* qp = ib_create_qp(pd, &attributes);
  struct ib_qp_attr failed = {.qp_state = IB_QPS_ERR};
  struct ib_qp_attr ready = {.qp_state = IB_QPS_INIT, .port_num = 1};
  int wanted = 0, error = kstrtoint(value, 0, &wanted), i;
  struct ib_wc completion;

  if (!error)
    error = ib_modify_qp(qp, &ready, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS);
  if (!error) error = ib_modify_qp(qp, &failed, IB_QP_STATE);
  for (i = 1; i <= SENDS && !error; ++i) {
    struct ib_send_wr wr = {
        .wr_id = i, .opcode = IB_WR_SEND, .send_flags = i == SENDS ? IB_SEND_SIGNALED : 0};

    error = ib_post_send(qp, &wr, NULL);
  }
  for (i = 0; i < 500 && wanted > 0 && !error; ++i, msleep(10)) wanted -= ib_poll_cq(cq, 1, &completion);
  ib_destroy_qp(qp);
  ib_destroy_cq(cq);
  ib_dealloc_pd(pd);
  return error ?: wanted ? -EIO : 0;
}
module_param_call(poll_flushes, poll_flushes, NULL, NULL, 0200);

static int add_device(struct ib_device* added) {
  device = added;
  original = device->ops;
  original_vectors = device->num_comp_vectors;
  device->num_comp_vectors = VECTORS;
  device->ops.post_send = habits_post_send_nodrain;
  if (hides) device->ops.post_recv = hidden_post_recv;
  device->ops.create_cq = (void*)create_cq;
  device->ops.create_qp = create_qp;
  return 0;
}

static void remove_device(struct ib_device* removed, void* data) {
  int i;

  removed->ops = original;
  removed->num_comp_vectors = original_vectors;
  for (i = 0; i < VECTORS; ++i) kfree(xchg(&vectors[i], NULL));
}

static struct ib_client client = {.name = KBUILD_MODNAME, .add = add_device, .remove = remove_device};

static int __init habits_init(void) { return ib_register_client(&client); }
static void __exit habits_exit(void) { ib_unregister_client(&client); }

module_init(habits_init);
module_exit(habits_exit);
MODULE_DESCRIPTION("The habits of mlx5, for rdmasan's tests");
MODULE_LICENSE("Dual BSD/GPL");
