// The commands that libibverbs sends with write. It falls back to them when the matching ioctl is refused.
#include <infiniband/verbs.h>
#include <string.h>
#include <sys/eventfd.h>

#include "kernel.h"

struct command {
  struct file* file;
  bool is_extended;
  const void* in;
  void* out;
  size_t out_size;
  struct driver_data driver;
};

void respond(struct driver_data data, const void* response, size_t size) {
  if (data.out_size) memcpy(data.out, response, size < data.out_size ? size : data.out_size);
}

// The plain form of a create is the address of its response, followed by the first fields of the extended
// form.
static const void* extended_form(const struct command* command) {
  return (const char*)command->in + (command->is_extended ? 0 : sizeof(uint64_t));
}

static int get_context(const struct command* command) {
  const int error = attach_memory(command->file);
  if (error) return error;
  struct ib_uverbs_get_context_resp* out = command->out;
  out->async_fd = eventfd(0, EFD_CLOEXEC);
  out->num_comp_vectors = 1;
  command->file->driver->open_context(command->driver);
  return 0;
}

static int query_device(const struct command* command) {
  struct ib_uverbs_query_device_resp* out = command->out;
  out->max_pd = out->max_mr = out->max_cq = out->max_qp = out->max_srq = out->max_ah = MAX_OBJECTS;
  out->max_qp_wr = out->max_srq_wr = out->max_cqe = MAX_DEPTH;
  out->max_sge = out->max_sge_rd = out->max_srq_sge = 30;
  out->max_qp_rd_atom = out->max_qp_init_rd_atom = 16;
  out->max_mr_size = UINT64_MAX;
  out->max_pkeys = 1;
  out->phys_port_cnt = 1;
  if (command->is_extended)
    ((struct ib_uverbs_ex_query_device_resp*)command->out)->response_length = command->out_size;
  if (command->file->driver->query_device) command->file->driver->query_device(command->driver);
  return 0;
}

static int query_port(const struct command* command) {
  enum { WIDTH_4X = 2, SPEED_EDR = 32, LINK_UP = 5 };
  *(struct ib_uverbs_query_port_resp*)command->out =
      (struct ib_uverbs_query_port_resp){.state = IBV_PORT_ACTIVE,
                                         .phys_state = LINK_UP,
                                         .link_layer = IBV_LINK_LAYER_INFINIBAND,
                                         .lid = 1,
                                         .max_mtu = IBV_MTU_4096,
                                         .active_mtu = IBV_MTU_4096,
                                         .max_msg_sz = 1 << 30,
                                         .gid_tbl_len = 1,
                                         .pkey_tbl_len = 1,
                                         .active_width = WIDTH_4X,
                                         .active_speed = SPEED_EDR};
  return 0;
}

static int create_comp_channel(const struct command* command) {
  ((struct ib_uverbs_create_comp_channel_resp*)command->out)->fd = eventfd(0, EFD_CLOEXEC);
  return 0;
}

static int alloc_pd(const struct command* command) {
  struct object* pd = create_object(command->file, PD);
  ((struct ib_uverbs_alloc_pd_resp*)command->out)->pd_handle = pd->number;
  if (command->file->driver->alloc_pd) command->file->driver->alloc_pd(pd, command->driver);
  return 0;
}

static int reg_mr(const struct command* command) {
  struct object* mr = create_object(command->file, MR);
  hold(mr, ((const struct ib_uverbs_reg_mr*)command->in)->pd_handle);
  *(struct ib_uverbs_reg_mr_resp*)command->out =
      (struct ib_uverbs_reg_mr_resp){.mr_handle = mr->number, .lkey = key_of(mr), .rkey = key_of(mr)};
  return 0;
}

static int create_ah(const struct command* command) {
  struct object* ah = create_object(command->file, OTHER);
  hold(ah, ((const struct ib_uverbs_create_ah*)command->in)->pd_handle);
  ((struct ib_uverbs_create_ah_resp*)command->out)->ah_handle = ah->number;
  return 0;
}

static int create_cq(const struct command* command) {
  const struct ib_uverbs_ex_create_cq* in = extended_form(command);
  struct object* cq = create_object(command->file, CQ);
  command->file->driver->create_cq(cq, in->cqe, command->driver);
  struct ib_uverbs_create_cq_resp* out = command->out;
  out->cq_handle = cq->number;
  out->cqe = in->cqe;
  return 0;
}

static int create_srq(const struct command* command) {
  if (!command->file->driver->create_srq) return EOPNOTSUPP;
  const struct ib_uverbs_create_srq* in = command->in;
  struct object* srq = create_object(command->file, OTHER);
  hold(srq, in->pd_handle);
  command->file->driver->create_srq(srq, command->driver);
  struct ib_uverbs_create_srq_resp* out = command->out;
  out->srq_handle = srq->number;
  out->max_wr = in->max_wr;
  out->max_sge = in->max_sge;
  return 0;
}

static int create_qp(const struct command* command) {
  const struct ib_uverbs_ex_create_qp* in = extended_form(command);
  struct object* qp = create_object(command->file, QP);
  qp->qp.send_cq = in->send_cq_handle;
  qp->qp.receive_cq = in->recv_cq_handle;
  hold(qp, in->pd_handle);
  hold(qp, in->send_cq_handle);
  hold(qp, in->recv_cq_handle);
  if (in->is_srq) hold(qp, in->srq_handle);
  command->file->driver->create_qp(qp, command->driver);
  struct ib_uverbs_create_qp_resp* out = command->out;
  out->qp_handle = out->qpn = qp->number;
  out->max_send_wr = in->max_send_wr;
  out->max_recv_wr = in->max_recv_wr;
  out->max_send_sge = in->max_send_sge;
  out->max_recv_sge = in->max_recv_sge;
  out->max_inline_data = in->max_inline_data;
  return 0;
}

static int modify_qp(const struct command* command) {
  const struct ib_uverbs_modify_qp* in = command->in;
  struct object* qp = find_object(in->qp_handle, QP);
  if (!qp) return ENOENT;
  if (in->attr_mask & IBV_QP_STATE) qp->qp.state = in->qp_state;
  if (in->attr_mask & IBV_QP_DEST_QPN) qp->qp.peer = in->dest_qp_num;
  return 0;
}

static int query_qp(const struct command* command) {
  const struct object* qp = find_object(((const struct ib_uverbs_query_qp*)command->in)->qp_handle, QP);
  if (!qp) return ENOENT;
  struct ib_uverbs_query_qp_resp* out = command->out;
  out->qp_state = out->cur_qp_state = qp->qp.state;
  out->dest_qp_num = qp->qp.peer;
  return 0;
}

// A destroy names only its object. If it has a response, the address of that comes first.
static int destroy(const struct command* command) {
  const char* handle = (const char*)command->in + (command->out ? sizeof(uint64_t) : 0);
  return destroy_object(*(const uint32_t*)handle);
}

// The sizes tell where the driver's part begins in the plain form. The extended form carries its own sizes.
#define WITH_DRIVER_DATA(name) \
  { name, sizeof(struct ib_uverbs_##name), sizeof(struct ib_uverbs_##name##_resp) }
static const struct handler {
  int (*run)(const struct command* command);
  size_t in_size, out_size;
} handlers[] = {
    [IB_USER_VERBS_CMD_GET_CONTEXT] = WITH_DRIVER_DATA(get_context),
    [IB_USER_VERBS_CMD_QUERY_DEVICE] = WITH_DRIVER_DATA(query_device),
    [IB_USER_VERBS_CMD_ALLOC_PD] = WITH_DRIVER_DATA(alloc_pd),
    [IB_USER_VERBS_CMD_CREATE_CQ] = WITH_DRIVER_DATA(create_cq),
    [IB_USER_VERBS_CMD_CREATE_SRQ] = WITH_DRIVER_DATA(create_srq),
    [IB_USER_VERBS_CMD_CREATE_QP] = WITH_DRIVER_DATA(create_qp),
    [IB_USER_VERBS_CMD_QUERY_PORT] = {query_port},
    [IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL] = {create_comp_channel},
    [IB_USER_VERBS_CMD_REG_MR] = {reg_mr},
    [IB_USER_VERBS_CMD_CREATE_AH] = {create_ah},
    [IB_USER_VERBS_CMD_MODIFY_QP] = {modify_qp},
    [IB_USER_VERBS_CMD_QUERY_QP] = {query_qp},
    [IB_USER_VERBS_CMD_DEALLOC_PD] = {destroy},
    [IB_USER_VERBS_CMD_DEREG_MR] = {destroy},
    [IB_USER_VERBS_CMD_DESTROY_AH] = {destroy},
    [IB_USER_VERBS_CMD_DESTROY_CQ] = {destroy},
    [IB_USER_VERBS_CMD_DESTROY_SRQ] = {destroy},
    [IB_USER_VERBS_CMD_DESTROY_QP] = {destroy},
};

int run_command(struct file* file, const struct ib_uverbs_cmd_hdr* header) {
  const size_t number = header->command & IB_USER_VERBS_CMD_COMMAND_MASK;
  if (number >= sizeof handlers / sizeof *handlers || !handlers[number].run) return EOPNOTSUPP;
  const struct handler* handler = &handlers[number];
  struct command command = {.file = file, .is_extended = header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED};
  size_t in_size = handler->in_size;
  if (command.is_extended) {
    const struct ib_uverbs_ex_cmd_hdr* extension = (const void*)(header + 1);
    command.in = extension + 1;
    in_size = header->in_words * sizeof(uint64_t);
    command.out = (void*)extension->response;
    command.out_size = header->out_words * sizeof(uint64_t);
    command.driver.out_size = extension->provider_out_words * sizeof(uint64_t);
  } else {
    command.in = header + 1;
    command.out = header->out_words ? *(void* const*)command.in : NULL;
    command.out_size = handler->out_size;
    command.driver.out_size = header->out_words * sizeof(uint32_t) - handler->out_size;
  }
  command.driver.in = (const char*)command.in + in_size;
  if (command.out) {
    memset(command.out, 0, command.out_size + command.driver.out_size);
    command.driver.out = (char*)command.out + command.out_size;
  }
  return handler->run(&command);
}
