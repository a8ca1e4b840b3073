// The calls of NCCL's IB transport (src/transport/net_ib), for one connection with both ends in this process.
// Like NCCL, the program is not linked to rdma-core, and never closes its device.
#include <dlfcn.h>
#include <infiniband/mlx5dv.h>
#include <unistd.h>

#include "common.h"

enum {
  MAX_REQUESTS = 256,
  MESSAGES = 600,
  FIFO_SLOT = 64,
  FIFO_SIZE = MAX_REQUESTS * FIFO_SLOT,
  CHUNK = 4096
};
enum { DATA_DIRECT = 1, GPU_BUFFER_SIZE = 1 << 30, HOST_BUFFER_SIZE = 1 << 20 };
enum { ALL_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ };
// Nothing is mapped at a GPU buffer's address, as far as the CPU can tell.
static const uint64_t GPU_ADDRESS = 0x7000000000;

static struct {
  typeof(&ibv_fork_init) fork_init;
  typeof(&ibv_get_device_list) get_device_list;
  typeof(&ibv_free_device_list) free_device_list;
  typeof(&ibv_open_device) open_device;
  typeof(&ibv_query_device) query_device;
  int (*query_port)(struct ibv_context*, uint8_t, struct ibv_port_attr*);
  typeof(&ibv_query_gid) query_gid;
  typeof(&ibv_query_ece) query_ece;
  typeof(&ibv_alloc_pd) alloc_pd;
  typeof(&ibv_dealloc_pd) dealloc_pd;
  typeof(&ibv_reg_mr) reg_mr;
  typeof(&ibv_reg_mr_iova2) reg_mr_iova2;
  typeof(&ibv_reg_dmabuf_mr) reg_dmabuf_mr;
  typeof(&ibv_dereg_mr) dereg_mr;
  typeof(&ibv_create_cq) create_cq;
  typeof(&ibv_destroy_cq) destroy_cq;
  typeof(&ibv_create_qp) create_qp;
  typeof(&ibv_modify_qp) modify_qp;
  typeof(&ibv_destroy_qp) destroy_qp;
} ibv;

// The last two are missing before rdma-core 54.
static struct {
  typeof(&mlx5dv_is_supported) is_supported;
  int (*get_data_direct_sysfs_path)(struct ibv_context*, char*, size_t);
  struct ibv_mr* (*reg_dmabuf_mr)(struct ibv_pd*, uint64_t, size_t, uint64_t, int, int, int);
} mlx5dv;

static struct {
  struct ibv_context* context;
  struct ibv_port_attr port;
  bool has_data_direct;
  struct ibv_pd* pd;
  int pd_users;
} device;

struct comm {
  struct ibv_cq* cq;
  struct ibv_qp *qp, *flush_qp;
  struct ibv_mr *fifo, *records, *scratch, *gpu, *host;
};

#define BIND(library, name, version) ((library).name = dlvsym(library##_handle, #library "_" #name, version))

static void bind_symbols(void) {
  void* ibv_handle = dlopen("libibverbs.so.1", RTLD_NOW);
  void* mlx5dv_handle = dlopen("libmlx5.so.1", RTLD_NOW);
  MUST(ibv_handle && mlx5dv_handle);
  const char* usual = "IBVERBS_1.1";
  MUST(BIND(ibv, fork_init, usual) && BIND(ibv, get_device_list, usual) &&
       BIND(ibv, free_device_list, usual));
  MUST(BIND(ibv, open_device, usual) && BIND(ibv, query_device, usual) && BIND(ibv, query_port, usual));
  MUST(BIND(ibv, query_gid, usual) && BIND(ibv, query_ece, "IBVERBS_1.10"));
  MUST(BIND(ibv, alloc_pd, usual) && BIND(ibv, dealloc_pd, usual));
  MUST(BIND(ibv, reg_mr, usual) && BIND(ibv, dereg_mr, usual));
  MUST(BIND(ibv, reg_mr_iova2, "IBVERBS_1.8") && BIND(ibv, reg_dmabuf_mr, "IBVERBS_1.12"));
  MUST(BIND(ibv, create_cq, usual) && BIND(ibv, destroy_cq, usual));
  MUST(BIND(ibv, create_qp, usual) && BIND(ibv, modify_qp, usual) && BIND(ibv, destroy_qp, usual));
  MUST(BIND(mlx5dv, is_supported, "MLX5_1.8"));
  BIND(mlx5dv, get_data_direct_sysfs_path, "MLX5_1.25");
  BIND(mlx5dv, reg_dmabuf_mr, "MLX5_1.25");
}

// A registration of descriptor -1 fails with EBADF if the kernel has the call at all.
static void probe_dmabuf(void) {
  struct ibv_pd* pd = ibv.alloc_pd(device.context);  // made: probe_pd pd
  MUST(pd && !ibv.reg_dmabuf_mr(pd, 0, 0, 0, -1, 0) && errno == EBADF);
  if (mlx5dv.reg_dmabuf_mr) MUST(!mlx5dv.reg_dmabuf_mr(pd, 0, 0, 0, -1, 0, 0) && errno == EBADF);
  RELEASE(probe_pd, ibv.dealloc_pd(pd));
}

static void init_device(void) {
  MUST(!ibv.fork_init());
  struct ibv_device** devices = ibv.get_device_list(NULL);
  struct ibv_device* chosen = device_named(devices, "mlx5_0");
  MUST((device.context = ibv.open_device(chosen)) && mlx5dv.is_supported(chosen));
  struct ibv_device_attr attributes;
  MUST(!ibv.query_device(device.context, &attributes) && !ibv.query_port(device.context, 1, &device.port));
  probe_dmabuf();
  char path[256];
  device.has_data_direct =
      mlx5dv.reg_dmabuf_mr && !mlx5dv.get_data_direct_sysfs_path(device.context, path, sizeof path);
  ibv.free_device_list(devices);
}

static void init_base(struct comm* comm) {
  if (device.pd_users++ == 0) MUST(device.pd = ibv.alloc_pd(device.context));       // made: pd pd
  MUST(comm->cq = ibv.create_cq(device.context, 2 * MAX_REQUESTS, NULL, NULL, 0));  // made: cq cq
  union ibv_gid gid;
  MUST(!ibv.query_gid(device.context, 1, 0, &gid));
}

static struct ibv_qp* create_qp(const struct comm* comm) {
  struct ibv_qp_init_attr attributes = {.send_cq = comm->cq,
                                        .recv_cq = comm->cq,
                                        .qp_type = IBV_QPT_RC,
                                        .cap = {.max_send_wr = 2 * MAX_REQUESTS,
                                                .max_recv_wr = MAX_REQUESTS,
                                                .max_send_sge = 1,
                                                .max_recv_sge = 1}};
  struct ibv_qp* qp = ibv.create_qp(device.pd, &attributes);
  struct ibv_qp_attr to = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = ALL_ACCESS};
  MUST(qp && !ibv.modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
  // NCCL goes on without ECE if the adapter has none.
  struct ibv_ece ece = {0};
  ibv.query_ece(qp, &ece);
  return qp;
}

static void connect_qp(struct ibv_qp* qp, const struct ibv_qp* peer) {
  struct ibv_qp_attr to = {.qp_state = IBV_QPS_RTR,
                           .path_mtu = device.port.active_mtu,
                           .dest_qp_num = peer->qp_num,
                           .ah_attr = {.dlid = device.port.lid, .port_num = 1}};
  MUST(!ibv.modify_qp(qp, &to,
                      IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
  to.qp_state = IBV_QPS_RTS;
  MUST(!ibv.modify_qp(qp, &to,
                      IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                          IBV_QP_MAX_QP_RD_ATOMIC));
}

static struct ibv_mr* register_pages(size_t size) {
  struct ibv_mr* mr = ibv.reg_mr(device.pd, allocate_pages(size), size, ALL_ACCESS);
  MUST(mr);
  return mr;
}

static void register_control_memory(struct comm* comm) {
  comm->scratch = register_pages(CHUNK);      // made: scratch mr 4096
  comm->fifo = register_pages(FIFO_SIZE);     // made: fifo mr 16384
  comm->records = register_pages(FIFO_SIZE);  // made: records mr 16384
}

static void connect_comms(struct comm* sender, struct comm* receiver) {
  init_base(sender);
  sender->qp = create_qp(sender);  // made: qp qp
  register_control_memory(sender);
  init_base(receiver);
  receiver->qp = create_qp(receiver);  // made: qp qp
  connect_qp(receiver->qp, sender->qp);
  receiver->flush_qp = create_qp(receiver);  // made: flush_qp qp
  connect_qp(receiver->flush_qp, receiver->flush_qp);
  register_control_memory(receiver);
  connect_qp(sender->qp, receiver->qp);
}

static struct ibv_mr* register_dmabuf(int fd, int access) {
  if (!device.has_data_direct)
    return ibv.reg_dmabuf_mr(device.pd, 0, GPU_BUFFER_SIZE, GPU_ADDRESS, fd, access);
  return mlx5dv.reg_dmabuf_mr(device.pd, 0, GPU_BUFFER_SIZE, GPU_ADDRESS, fd, access, DATA_DIRECT);
}

static struct ibv_mr* register_host(int access) {
  void* memory = allocate_pages(HOST_BUFFER_SIZE);
  return ibv.reg_mr_iova2(device.pd, memory, HOST_BUFFER_SIZE, (uintptr_t)memory, access);
}

static void register_buffers(struct comm* comm) {
  const int access = ALL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_RELAXED_ORDERING;
  const int fd = make_dmabuf();
  MUST(comm->gpu = register_dmabuf(fd, access));  // made: gpu mr 1073741824
  close(fd);
  MUST(comm->host = register_host(access));  // made: host mr 1048576
  printf("mlx5 access: %u\n", mlx5_access_of(comm->gpu));
}

static struct ibv_sge piece_of(const struct comm* comm, const struct ibv_mr* mr, size_t offset,
                               uint32_t size) {
  const uint64_t start = mr == comm->gpu ? GPU_ADDRESS : (uintptr_t)mr->addr;
  return (struct ibv_sge){.addr = start + offset, .length = size, .lkey = mr->lkey};
}

// The mock gives an MR the same lkey and rkey.
static struct ibv_send_wr request_for(enum ibv_wr_opcode opcode, struct ibv_sge* local,
                                      struct ibv_sge remote) {
  return (struct ibv_send_wr){.opcode = opcode,
                              .sg_list = local,
                              .num_sge = local ? 1 : 0,
                              .wr.rdma = {.remote_addr = remote.addr, .rkey = remote.lkey}};
}

static void post(struct ibv_qp* qp, struct ibv_send_wr request, bool is_signaled) {
  struct ibv_send_wr* refused;
  if (is_signaled) request.send_flags = IBV_SEND_SIGNALED;
  MUST(!ibv_post_send(qp, &request, &refused));
}

static int test(const struct comm* comm) {
  struct ibv_wc completions[4];
  run_adapters();
  const int count = ibv_poll_cq(comm->cq, 4, completions);
  for (int i = 0; i < count; i++) MUST(completions[i].status == IBV_WC_SUCCESS);
  return count;
}

static int exchange(const struct comm* sender, const struct comm* receiver, size_t number) {
  // The receiver posts an empty receive, and then writes "clear to send" into the sender's FIFO. Only the
  // write to the first slot is signaled, so the last ones never give a completion.
  const size_t slot = number % MAX_REQUESTS;
  struct ibv_recv_wr receive = {.wr_id = slot}, *refused;
  MUST(!ibv_post_recv(receiver->qp, &receive, &refused));
  struct ibv_sge clear = piece_of(receiver, receiver->fifo, slot * FIFO_SLOT, FIFO_SLOT);
  post(receiver->qp,
       request_for(IBV_WR_RDMA_WRITE, &clear, piece_of(sender, sender->fifo, slot * FIFO_SLOT, FIFO_SLOT)),
       slot == 0);
  run_adapters();

  // With adaptive routing the data is one write, and an empty write with an immediate follows it.
  const bool is_on_gpu = number % 2;
  struct ibv_sge source = piece_of(sender, is_on_gpu ? sender->gpu : sender->host, slot * CHUNK, CHUNK);
  const struct ibv_sge target =
      piece_of(receiver, is_on_gpu ? receiver->gpu : receiver->host, slot * CHUNK, CHUNK);
  struct ibv_send_wr data = request_for(IBV_WR_RDMA_WRITE, &source, target);
  struct ibv_send_wr last = request_for(IBV_WR_RDMA_WRITE_WITH_IMM, NULL, target);
  last.send_flags = IBV_SEND_SIGNALED;
  data.next = &last;
  post(sender->qp, data, false);
  const int completions = test(sender) + test(receiver);
  if (!is_on_gpu) return completions;

  // A read through the QP that is connected to itself flushes the data into the GPU.
  struct ibv_sge scratch = piece_of(receiver, receiver->scratch, 0, 1);
  post(receiver->flush_qp, request_for(IBV_WR_RDMA_READ, &scratch, target), true);
  return completions + test(receiver);
}

static void close_comm(const struct comm* comm) {
  RELEASE(gpu, ibv.dereg_mr(comm->gpu));
  RELEASE(host, ibv.dereg_mr(comm->host));
  RELEASE(qp, ibv.destroy_qp(comm->qp));
  if (comm->flush_qp) RELEASE(flush_qp, ibv.destroy_qp(comm->flush_qp));
  RELEASE(fifo, ibv.dereg_mr(comm->fifo));
  RELEASE(records, ibv.dereg_mr(comm->records));
  RELEASE(scratch, ibv.dereg_mr(comm->scratch));
  RELEASE(cq, ibv.destroy_cq(comm->cq));
  if (--device.pd_users == 0) RELEASE(pd, ibv.dealloc_pd(device.pd));
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  bind_symbols();
  init_device();
  struct comm sender = {0}, receiver = {0};
  connect_comms(&sender, &receiver);
  register_buffers(&sender);
  register_buffers(&receiver);
  int completions = 0;
  for (size_t number = 0; number < MESSAGES; number++) completions += exchange(&sender, &receiver, number);
  printf("completions: %d\n", completions);
  close_comm(&sender);
  close_comm(&receiver);
}
