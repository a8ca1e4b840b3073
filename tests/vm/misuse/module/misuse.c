// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Makes one of each object that Soft-RoCE has, as if for a connection, and releases all but those named in
// `forget`: when it is unloaded, or with `early` as soon as it has made them.
#include <linux/inet.h>
#include <linux/module.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>
#include <rdma/rw.h>

static char* forget = "";
module_param(forget, charp, 0);
static bool early;
module_param(early, bool, 0);
// If not 0, the teardown first tries to destroy the CQ while the QP uses it. With 1 it then gives up on the
// CQ, and with 2 it tries again after the QP is destroyed.
static int hasty;
module_param(hasty, int, 0);
// The PD is released this many milliseconds after the rest, from a timer that no probe sees.
static int linger;
module_param(linger, int, 0);

// The module initialises this many rw contexts at once, and then destroys them.
static int flood;
module_param(flood, int, 0);

// If set, the module leaks a cm_id that listens on every address.
static bool listens;
module_param(listens, bool, 0);

enum { SHARE_SIZE = 16 };

static struct rdma_cm_id* id;
static struct ib_pd* pd;
static struct ib_cq *cq, *pool_cq;
static struct ib_srq* srq;
static struct ib_qp* qp;
static struct ib_mr* mr;
static struct ib_ah* ah;
static struct rdma_rw_ctx transfer;
static struct scatterlist pages[2];

static bool releases(const char* kind) { return !strstr(forget, kind); }

static int on_event(struct rdma_cm_id* cm_id, struct rdma_cm_event* event) { return 0; }

static void release_pd(struct work_struct* work) { ib_dealloc_pd(pd); }
static DECLARE_DELAYED_WORK(late_release, release_pd);

static noinline void tear_down(void) {
  if (hasty) ib_destroy_cq_user(cq, NULL);
  if (releases("rw")) rdma_rw_ctx_destroy(&transfer, qp, 1, pages, ARRAY_SIZE(pages), DMA_TO_DEVICE);
  if (releases("ah")) rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
  if (releases("mr")) ib_dereg_mr(mr);
  if (releases("qp")) ib_destroy_qp(qp);
  if (releases("srq")) ib_destroy_srq(srq);
  if (releases("share")) ib_cq_pool_put(pool_cq, SHARE_SIZE);
  if (releases("cq") && hasty != 1) ib_destroy_cq(cq);
  if (releases("cm_id")) rdma_destroy_id(id);
  if (releases("pd")) schedule_delayed_work(&late_release, msecs_to_jiffies(linger));
}

static noinline int make_queues(struct ib_device* device) {
  struct ib_cq_init_attr cq_attributes = {.cqe = 16};
  struct ib_srq_init_attr srq_attributes = {.attr = {.max_wr = 4, .max_sge = 1}};
  struct ib_qp_init_attr qp_attributes = {.qp_type = IB_QPT_RC, .cap = {.max_send_wr = 4, .max_send_sge = 1}};

  qp_attributes.send_cq = pool_cq = ib_cq_pool_get(device, SHARE_SIZE, 0, IB_POLL_SOFTIRQ);
  qp_attributes.recv_cq = cq = ib_create_cq(device, NULL, NULL, NULL, &cq_attributes);
  qp_attributes.srq = srq = ib_create_srq(pd, &srq_attributes);
  if (IS_ERR(pool_cq) || IS_ERR(cq) || IS_ERR(srq) || rdma_create_qp(id, pd, &qp_attributes)) return -EIO;
  qp = id->qp;
  return 0;
}

static noinline int make_handles(void) {
  struct rdma_ah_attr route = {.type = RDMA_AH_ATTR_TYPE_ROCE, .port_num = 1};
  union ib_gid gid;

  if (rdma_query_gid(pd->device, 1, 1, &gid)) return -EIO;
  rdma_ah_set_grh(&route, &gid, 0, 1, 64, 0);
  ah = rdma_create_ah(pd, &route, RDMA_CREATE_AH_SLEEPABLE);
  mr = ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, 1);
  return IS_ERR(ah) || IS_ERR(mr) ? -EIO : 0;
}

static noinline int start_transfer(void) {
  sg_init_table(pages, ARRAY_SIZE(pages));
  sg_set_page(&pages[0], ZERO_PAGE(0), PAGE_SIZE, 0);
  sg_set_page(&pages[1], ZERO_PAGE(0), PAGE_SIZE, 0);
  return rdma_rw_ctx_init(&transfer, qp, 1, pages, ARRAY_SIZE(pages), 0, 0, 0, DMA_TO_DEVICE) < 0;
}

static int flood_transfers(void) {
  struct rdma_rw_ctx* many = kvcalloc(flood, sizeof *many, GFP_KERNEL);
  int made = 0, i;

  while (many && made < flood && rdma_rw_ctx_init(&many[made], qp, 1, pages, 1, 0, 0, 0, DMA_TO_DEVICE) >= 0)
    ++made;
  for (i = 0; i < made; ++i) rdma_rw_ctx_destroy(&many[i], qp, 1, pages, 1, DMA_TO_DEVICE);
  kvfree(many);
  return made < flood;
}

static noinline int start_listening(void) {
  struct sockaddr_in anywhere = {.sin_family = AF_INET};
  struct rdma_cm_id* listener = rdma_create_id(&init_net, on_event, NULL, RDMA_PS_TCP, IB_QPT_RC);

  return IS_ERR(listener) || rdma_bind_addr(listener, (struct sockaddr*)&anywhere) ||
         rdma_listen(listener, 1);
}

static int __init misuse_init(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = in_aton("192.0.2.1")};

  id = rdma_create_id(&init_net, on_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
  if (IS_ERR(id) || rdma_bind_addr(id, (struct sockaddr*)&address) || !id->device) return -ENODEV;
  pd = ib_alloc_pd(id->device, 0);
  if (IS_ERR(pd) || make_queues(id->device) || make_handles() || start_transfer() || flood_transfers())
    return -EIO;
  if (listens && start_listening()) return -EIO;
  if (early) tear_down();
  return 0;
}

static void __exit misuse_exit(void) {
  if (!early) tear_down();
  flush_delayed_work(&late_release);
}

module_init(misuse_init);
module_exit(misuse_exit);
MODULE_DESCRIPTION("Mistakes with RDMA objects, for rdmasan's tests");
MODULE_LICENSE("Dual BSD/GPL");
