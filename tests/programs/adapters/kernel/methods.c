// The ioctl methods that have no write command to fall back to.
#include <fcntl.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "kernel.h"

// These parts of the ABI are newer than Debian 12's kernel headers.
enum {
  DRIVER_IDS = 1 << UVERBS_ID_NS_SHIFT,
  OBJECT_DMAH = 17,
  OBJECT_COMP_CNTR = 19,
  METHOD_CREATE = 0,
  METHOD_DESTROY = 1,
  METHOD_REG_MR = 5,
  ATTR_REG_MR_PD = 1,
  ATTR_REG_MR_DMAH = 2,
  ATTR_REG_MR_LKEY = 9,
  ATTR_REG_MR_RKEY = 10,
  METHOD_DATA_DIRECT_PATH = DRIVER_IDS + 1,
  ATTR_DATA_DIRECT_PATH = DRIVER_IDS,
  ATTR_DMABUF_MLX5_ACCESS = DRIVER_IDS,
};

static struct ib_uverbs_attr* attribute(struct ib_uverbs_ioctl_hdr* call, uint16_t id) {
  for (int i = 0; i < call->num_attrs; i++)
    if (call->attrs[i].attr_id == id) return &call->attrs[i];
  return NULL;
}

// An input of up to eight bytes lies in the attribute itself. An absent one reads as 0.
static uint64_t value_of(struct ib_uverbs_ioctl_hdr* call, uint16_t id) {
  const struct ib_uverbs_attr* found = attribute(call, id);
  return found ? found->data : 0;
}

static void* buffer_of(struct ib_uverbs_ioctl_hdr* call, uint16_t id) { return (void*)value_of(call, id); }

static void put_32(struct ib_uverbs_ioctl_hdr* call, uint16_t id, uint32_t value) {
  *(uint32_t*)buffer_of(call, id) = value;
}

// The object of a method is its first attribute, among the core's ids or else among the driver's.
static struct ib_uverbs_attr* handle_of(struct ib_uverbs_ioctl_hdr* call) {
  return attribute(call, call->object_id >= DRIVER_IDS ? DRIVER_IDS : 0);
}

static struct object* create_with_handle(struct file* file, struct ib_uverbs_ioctl_hdr* call,
                                         enum kind kind) {
  struct object* object = create_object(file, kind);
  handle_of(call)->data = object->number;
  return object;
}

static int create(struct file* file, struct ib_uverbs_ioctl_hdr* call) {
  create_with_handle(file, call, OTHER);
  return 0;
}

static int destroy(struct file* file, struct ib_uverbs_ioctl_hdr* call) {
  (void)file;
  return destroy_object(handle_of(call)->data);
}

// The provider's outputs keep the zeroes that it put there.
static int succeed(struct file* file, struct ib_uverbs_ioctl_hdr* call) {
  (void)file, (void)call;
  return 0;
}

static int reg_mr(struct file* file, struct ib_uverbs_ioctl_hdr* call) {
  struct object* mr = create_with_handle(file, call, MR);
  hold(mr, value_of(call, ATTR_REG_MR_PD));
  hold(mr, value_of(call, ATTR_REG_MR_DMAH));
  put_32(call, ATTR_REG_MR_LKEY, key_of(mr));
  put_32(call, ATTR_REG_MR_RKEY, key_of(mr));
  return 0;
}

// Any open descriptor passes for a dma-buf. NCCL probes with -1, and takes EBADF to mean that the call
// exists.
static int reg_dmabuf_mr(struct file* file, struct ib_uverbs_ioctl_hdr* call) {
  if (fcntl((int)value_of(call, UVERBS_ATTR_REG_DMABUF_MR_FD), F_GETFD) < 0) return EBADF;
  struct object* mr = create_with_handle(file, call, MR);
  hold(mr, value_of(call, UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE));
  mr->mlx5_access = value_of(call, ATTR_DMABUF_MLX5_ACCESS);
  put_32(call, UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, key_of(mr));
  put_32(call, UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, key_of(mr));
  return 0;
}

static int get_data_direct_path(struct file* file, struct ib_uverbs_ioctl_hdr* call) {
  (void)file;
  const struct ib_uverbs_attr* path = attribute(call, ATTR_DATA_DIRECT_PATH);
  snprintf((char*)path->data, path->len, "/devices/pci0000:00/0000:00:01.0");
  return 0;
}

static int alloc_uar(struct file* file, struct ib_uverbs_ioctl_hdr* call) {
  const struct object* uar = create_with_handle(file, call, OTHER);
  *(uint64_t*)buffer_of(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET) = reserve_memory(file, PAGE);
  put_32(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, PAGE);
  put_32(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, uar->number);
  return 0;
}

static int reg_umem(struct file* file, struct ib_uverbs_ioctl_hdr* call) {
  struct object* umem = create_with_handle(file, call, UMEM);
  umem->umem = buffer_of(call, MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR);
  put_32(call, MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, umem->number);
  return 0;
}

static int create_devx(struct file* file, struct ib_uverbs_ioctl_hdr* call) {
  const struct object* object = create_devx_object(file, buffer_of(call, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN),
                                                   buffer_of(call, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_OUT));
  handle_of(call)->data = object->number;
  return 0;
}

static int query_devx(struct file* file, struct ib_uverbs_ioctl_hdr* call) {
  (void)file;
  answer_devx_query(buffer_of(call, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN),
                    buffer_of(call, MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT));
  return 0;
}

static int open_event_channel(struct file* file, struct ib_uverbs_ioctl_hdr* call) {
  (void)file;
  handle_of(call)->data_s64 = eventfd(0, EFD_CLOEXEC);
  return 0;
}

static const struct {
  uint16_t object, method;
  int (*run)(struct file* file, struct ib_uverbs_ioctl_hdr* call);
} methods[] = {
    {UVERBS_OBJECT_MR, METHOD_REG_MR, reg_mr},
    {UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR, reg_dmabuf_mr},
    {OBJECT_DMAH, METHOD_CREATE, create},
    {OBJECT_DMAH, METHOD_DESTROY, destroy},
    {OBJECT_COMP_CNTR, METHOD_CREATE, create},
    {OBJECT_COMP_CNTR, METHOD_DESTROY, destroy},
    {UVERBS_OBJECT_DEVICE, METHOD_DATA_DIRECT_PATH, get_data_direct_path},
    {MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC, alloc_uar},
    {MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_DESTROY, destroy},
    {MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_REG, reg_umem},
    {MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_DEREG, destroy},
    {MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_CREATE, create_devx},
    {MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_MODIFY, succeed},
    {MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_QUERY, succeed},
    {MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_DESTROY, destroy},
    {MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER, query_devx},
    {MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_QUERY_EQN, succeed},
    {MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_SUBSCRIBE_EVENT, succeed},
    {MLX5_IB_OBJECT_DEVX_ASYNC_EVENT_FD, MLX5_IB_METHOD_DEVX_ASYNC_EVENT_FD_ALLOC, open_event_channel},
};

int run_method(struct file* file, struct ib_uverbs_ioctl_hdr* call) {
  for (size_t i = 0; i < sizeof methods / sizeof *methods; i++)
    if (methods[i].object == call->object_id && methods[i].method == call->method_id)
      return methods[i].run(file, call);
  return EPROTONOSUPPORT;
}
