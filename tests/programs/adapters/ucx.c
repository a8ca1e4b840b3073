// The calls of UCX's mlx5 transports (src/uct/ib/mlx5) when they use DEVX: a memory domain, an interface with
// one RC endpoint and a DC target, and a registration. The program writes its own WQEs and reads its own
// CQEs.
#include <infiniband/mlx5dv.h>

#include "common.h"
#include "devx_layout.h"

enum { LOG_DEPTH = 8, DEPTH = 1 << LOG_DEPTH, RING_SIZE = DEPTH * WQE_BLOCK, MESSAGES = 600 };
enum { PAGE = 4096, DOORBELL_RECORD_SIZE = 64, BUFFER_SIZE = 1 << 20 };

struct buffer {
  unsigned char* memory;
  struct mlx5dv_devx_umem* umem;
};

struct devx_object {
  struct mlx5dv_devx_obj* handle;
  uint32_t number;
  struct buffer ring;
};

static struct {
  struct ibv_context* context;
  struct ibv_pd* pd;
  struct buffer zeroes, doorbells;
  struct devx_object flush_key;
} domain;

static struct {
  struct mlx5dv_devx_uar* uar;
  struct mlx5dv_devx_event_channel* events;
  struct devx_object send_cq, receive_cq, rmp, dct, qp;
  size_t qp_doorbell;
} interface;

struct registration {
  struct ibv_mr* mr;
  struct devx_object atomic_key;
  struct mlx5dv_mkey* exported_key;
};

static struct buffer allocate_buffer(size_t size) {
  struct buffer buffer = {.memory = allocate_pages(size)};
  MUST(buffer.umem = mlx5dv_devx_umem_reg(domain.context, buffer.memory, size, IBV_ACCESS_LOCAL_WRITE));
  return buffer;
}

// Like UCX, this keeps the memory if the kernel refuses to let go of it.
static int free_buffer(struct buffer buffer) {
  const int error = mlx5dv_devx_umem_dereg(buffer.umem);
  if (!error) free(buffer.memory);
  return error;
}

// Returns the offset of a new doorbell record. All records lie in one umem, which is made for the first.
static size_t take_doorbell(void) {
  static size_t taken;
  if (!taken) domain.doorbells = allocate_buffer(PAGE);  // made: doorbells umem 4096
  return DOORBELL_RECORD_SIZE * taken++;
}

static uint32_t pd_number(void) {
  struct mlx5dv_pd pd = {0};
  struct mlx5dv_obj object = {.pd = {.in = domain.pd, .out = &pd}};
  MUST(!mlx5dv_init_obj(&object, MLX5DV_OBJ_PD));
  return pd.pdn;
}

static void create(struct devx_object* object, uint16_t opcode, unsigned char* in) {
  unsigned char out[DEVX_OUT_SIZE] = {0};
  set_field(in, OPCODE, opcode);
  MUST(object->handle = mlx5dv_devx_obj_create(domain.context, in, DEVX_IN_SIZE, out, sizeof out));
  object->number = get_field(out, OBJECT_NUMBER);
}

static void modify_qp(uint16_t opcode) {
  unsigned char in[DEVX_IN_SIZE] = {0}, out[DEVX_OUT_SIZE] = {0};
  set_field(in, OPCODE, opcode);
  set_field(in, OBJECT_NUMBER, interface.qp.number);
  MUST(!mlx5dv_devx_obj_modify(interface.qp.handle, in, sizeof in, out, sizeof out));
}

static void create_key(struct devx_object* key) {
  unsigned char in[DEVX_IN_SIZE] = {0};
  set_field(in, MKEY_PD, pd_number());
  create(key, CREATE_MKEY, in);
}

static struct mlx5dv_devx_event_channel* create_event_channel(void) {
  struct mlx5dv_devx_event_channel* channel =
      mlx5dv_devx_create_event_channel(domain.context, MLX5DV_DEVX_CREATE_EVENT_CHANNEL_FLAGS_OMIT_EV_DATA);
  MUST(channel);
  return channel;
}

static struct mlx5dv_devx_uar* allocate_uar(void) {
  struct mlx5dv_devx_uar* uar = mlx5dv_devx_alloc_uar(domain.context, MLX5DV_UAR_ALLOC_TYPE_BF);
  MUST(uar);
  return uar;
}

static void probe_device(void) {
  struct ibv_cq* cq = ibv_create_cq(domain.context, 1, NULL, NULL, 0);  // made: probe_cq cq
  MUST(cq);
  RELEASE(probe_cq, ibv_destroy_cq(cq));
  struct mlx5dv_devx_event_channel* events = create_event_channel();  // made: probe_events other
  RELEASE_VOID(probe_events, mlx5dv_devx_destroy_event_channel(events));
  struct mlx5dv_devx_uar* uar = allocate_uar();  // made: probe_uar uar
  RELEASE_VOID(probe_uar, mlx5dv_devx_free_uar(uar));
  unsigned char in[DEVX_OUT_SIZE] = {0}, capabilities[DEVX_OUT_SIZE + PAGE] = {0};
  set_field(in, OPCODE, QUERY_HCA_CAP);
  MUST(!mlx5dv_devx_general_cmd(domain.context, in, sizeof in, capabilities, sizeof capabilities));
}

static void open_domain(void) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  struct ibv_device* device = device_named(devices, "mlx5_0");
  struct mlx5dv_context_attr attributes = {.flags = MLX5DV_CONTEXT_FLAGS_DEVX};
  MUST(mlx5dv_is_supported(device));
  MUST(domain.context = mlx5dv_open_device(device, &attributes));  // made: context context
  probe_device();
  MUST(domain.pd = ibv_alloc_pd(domain.context));  // made: pd pd
  domain.zeroes = allocate_buffer(PAGE);           // made: zeroes umem 4096
  create_key(&domain.flush_key);                   // made: flush_key mkey
  ibv_free_device_list(devices);
}

static void create_cq(struct devx_object* cq) {
  cq->ring = allocate_buffer(RING_SIZE);  // made: cq_ring umem 16384
  memset(cq->ring.memory, 0xff, RING_SIZE);
  take_doorbell();
  uint32_t event_queue = 0;
  MUST(!mlx5dv_devx_query_eqn(domain.context, 0, &event_queue));
  if (!interface.uar) interface.uar = allocate_uar();  // made: uar uar
  unsigned char in[DEVX_IN_SIZE] = {0};
  set_field(in, CQ_UMEM, cq->ring.umem->umem_id);
  set_field(in, CQ_DOORBELL_UMEM, domain.doorbells.umem->umem_id);
  set_field(in, CQ_LOG_SIZE, LOG_DEPTH);
  set_field(in, CQ_UAR, interface.uar->page_id);
  create(cq, CREATE_CQ, in);  // made: cq cq
}

static void create_rmp(struct devx_object* rmp) {
  rmp->ring = allocate_buffer(RING_SIZE);  // made: rmp_ring umem 16384
  take_doorbell();
  unsigned char in[DEVX_IN_SIZE] = {0};
  set_field(in, RMP_PD, pd_number());
  set_field(in, RMP_UMEM, rmp->ring.umem->umem_id);
  set_field(in, RMP_DOORBELL_UMEM, domain.doorbells.umem->umem_id);
  create(rmp, CREATE_RMP, in);  // made: rmp srq
}

static void create_dct(struct devx_object* dct) {
  unsigned char in[DEVX_IN_SIZE] = {0};
  set_field(in, DCT_PD, pd_number());
  set_field(in, DCT_CQ, interface.receive_cq.number);
  set_field(in, DCT_RMP, interface.rmp.number);
  create(dct, CREATE_DCT, in);  // made: dct qp
}

static void open_interface(void) {
  create_cq(&interface.send_cq);
  create_cq(&interface.receive_cq);
  create_rmp(&interface.rmp);
  interface.events = create_event_channel();  // made: events other
  create_dct(&interface.dct);
}

static void open_endpoint(struct devx_object* qp) {
  qp->ring = allocate_buffer(RING_SIZE);  // made: qp_ring umem 16384
  interface.qp_doorbell = take_doorbell();
  unsigned char in[DEVX_IN_SIZE] = {0};
  set_field(in, QP_PD, pd_number());
  set_field(in, QP_UAR, interface.uar->page_id);
  set_field(in, QP_SEND_CQ, interface.send_cq.number);
  set_field(in, QP_RECEIVE_CQ, interface.receive_cq.number);
  set_field(in, QP_RMP, interface.rmp.number);
  set_field(in, QP_LOG_SQ_SIZE, LOG_DEPTH);
  set_field(in, QP_UMEM, qp->ring.umem->umem_id);
  set_field(in, QP_DOORBELL_UMEM, domain.doorbells.umem->umem_id);
  set_field(in, QP_DOORBELL_OFFSET, interface.qp_doorbell);
  create(qp, CREATE_QP, in);  // made: qp qp
  modify_qp(RST2INIT_QP);
  uint16_t last_wqe_reached = 0x13;
  MUST(!mlx5dv_devx_subscribe_devx_event(interface.events, qp->handle, sizeof last_wqe_reached,
                                         &last_wqe_reached, qp->number));
  modify_qp(INIT2RTR_QP);
  modify_qp(RTR2RTS_QP);
}

static struct registration register_memory(void* memory) {
  struct registration made;
  const int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  MUST(made.mr = ibv_reg_mr(domain.pd, memory, BUFFER_SIZE, access));  // made: mr mr 1048576
  create_key(&made.atomic_key);                                        // made: atomic_key mkey
  struct mlx5dv_mkey_init_attr attributes = {
      .pd = domain.pd, .create_flags = MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT, .max_entries = 1};
  MUST(made.exported_key = mlx5dv_create_mkey(&attributes));  // made: exported_key mkey
  return made;
}

static void put(const struct ibv_mr* mr, uint16_t index) {
  struct {
    struct mlx5_wqe_ctrl_seg control;
    struct mlx5_wqe_raddr_seg remote;
    struct mlx5_wqe_data_seg data;
  }* wqe = (void*)(interface.qp.ring.memory + (size_t)(index % DEPTH) * WQE_BLOCK);
  mlx5dv_set_ctrl_seg(&wqe->control, index, MLX5_OPCODE_RDMA_WRITE, 0, interface.qp.number,
                      MLX5_WQE_CTRL_CQ_UPDATE, sizeof *wqe / 16, 0, 0);
  wqe->remote =
      (struct mlx5_wqe_raddr_seg){.raddr = htobe64((uintptr_t)mr->addr + PAGE), .rkey = htobe32(mr->rkey)};
  mlx5dv_set_data_seg(&wqe->data, PAGE, mr->lkey, (uintptr_t)mr->addr);
  uint32_t* record = (void*)(domain.doorbells.memory + interface.qp_doorbell);
  record[MLX5_SND_DBR] = htobe32(index + 1);
  memcpy(interface.uar->reg_addr, wqe, sizeof(uint64_t));
}

static bool is_complete(uint16_t index) {
  struct mlx5_cqe64* cqe = (void*)(interface.send_cq.ring.memory + (size_t)(index % DEPTH) * CQE_SIZE);
  return mlx5dv_get_cqe_opcode(cqe) == MLX5_CQE_REQ && mlx5dv_get_cqe_owner(cqe) == !!(index & DEPTH) &&
         be16toh(cqe->wqe_counter) == index;
}

static void deregister_memory(const struct registration* registration) {
  RELEASE(atomic_key, mlx5dv_devx_obj_destroy(registration->atomic_key.handle));
  RELEASE(exported_key, mlx5dv_destroy_mkey(registration->exported_key));
  RELEASE(mr, ibv_dereg_mr(registration->mr));
}

static void close_endpoint(void) {
  modify_qp(QP_2ERR);
  RELEASE(qp, mlx5dv_devx_obj_destroy(interface.qp.handle));
  RELEASE(qp_ring, free_buffer(interface.qp.ring));
}

static void destroy_cq(const struct devx_object* cq) {
  RELEASE(cq, mlx5dv_devx_obj_destroy(cq->handle));
  RELEASE(cq_ring, free_buffer(cq->ring));
}

static void close_interface(void) {
  RELEASE(dct, mlx5dv_devx_obj_destroy(interface.dct.handle));
  RELEASE_VOID(events, mlx5dv_devx_destroy_event_channel(interface.events));
  RELEASE(rmp, mlx5dv_devx_obj_destroy(interface.rmp.handle));
  RELEASE(rmp_ring, free_buffer(interface.rmp.ring));
  destroy_cq(&interface.receive_cq);
  destroy_cq(&interface.send_cq);
  RELEASE_VOID(uar, mlx5dv_devx_free_uar(interface.uar));
}

static void close_domain(void) {
  RELEASE(flush_key, mlx5dv_devx_obj_destroy(domain.flush_key.handle));
  RELEASE(zeroes, free_buffer(domain.zeroes));
  RELEASE(doorbells, free_buffer(domain.doorbells));
  RELEASE(pd, ibv_dealloc_pd(domain.pd));
  RELEASE(context, ibv_close_device(domain.context));
}

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  open_domain();
  open_interface();
  open_endpoint(&interface.qp);
  const struct registration registration = register_memory(allocate_pages(BUFFER_SIZE));
  int completions = 0;
  for (int index = 0; index < MESSAGES; index++) {
    put(registration.mr, index);
    run_adapters();
    completions += is_complete(index);
  }
  printf("completions: %d\n", completions);
  deregister_memory(&registration);
  close_endpoint();
  close_interface();
  close_domain();
}
