// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Uses one part of the kernel's RDMA API after another, and makes the one mistake that `mistake` names. With
// none, it is the correct twin of them all. A comment `<- MISTAKE` marks the line that the finding points at.
#include <linux/inet.h>
#include <linux/module.h>
#include <linux/netdevice.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_mad.h>
#include <rdma/rdma_cm.h>

static char* mistake = "";
module_param(mistake, charp, 0);
static int rounds = 1;  // how many connections the module makes, one after another
module_param(rounds, int, 0);

static bool makes(const char* name) { return !strcmp(mistake, name); }

static struct ib_device* device;

// Registrations

static void on_event(struct ib_event_handler* handler, struct ib_event* event) {}
static int on_new_device(struct ib_device* added) { return 0; }
static void on_removal(struct ib_device* removed, void* data) {}
static void on_mad_sent(struct ib_mad_agent* agent, struct ib_mad_send_wc* completion) {}
static int on_cm_message(struct ib_cm_id* id, const struct ib_cm_event* event) { return 0; }
static int on_cm_event(struct rdma_cm_id* id, struct rdma_cm_event* event) { return 0; }

static struct ib_event_handler handler;
static struct ib_client client = {.name = "leftovers", .add = on_new_device, .remove = on_removal};
static struct ib_mad_agent* agent;
static struct ib_cm_id *idle_id, *listening_id;
static struct rdma_cm_id* listener;

static noinline int register_all(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = in_aton("192.0.2.1")};

  listener = rdma_create_id(&init_net, on_cm_event, NULL, RDMA_PS_TCP, IB_QPT_RC);  // <- listener
  if (IS_ERR(listener) || rdma_bind_addr(listener, (struct sockaddr*)&address) || rdma_listen(listener, 1))
    return -ENODEV;
  device = listener->device;
  INIT_IB_EVENT_HANDLER(&handler, device, on_event);
  ib_register_event_handler(&handler);                                                        // <- handler
  if (ib_register_client(&client)) return -EIO;                                               // <- client
  agent = ib_register_mad_agent(device, 1, IB_QPT_GSI, NULL, 0, on_mad_sent, NULL, NULL, 0);  // <- agent
  idle_id = ib_create_cm_id(device, on_cm_message, NULL);                                     // <- ib_cm_id
  listening_id = ib_create_cm_id(device, on_cm_message, NULL);  // <- ib_listener
  if (IS_ERR(agent) || IS_ERR(idle_id) || IS_ERR(listening_id)) return -EIO;
  return ib_cm_listen(listening_id, IB_CM_ASSIGN_SERVICE_ID);
}

static noinline void unregister_all(void) {
  if (!makes("ib_listener")) ib_destroy_cm_id(listening_id);
  if (!makes("ib_cm_id")) ib_destroy_cm_id(idle_id);
  if (!makes("agent")) ib_unregister_mad_agent(agent);
  if (!makes("client")) ib_unregister_client(&client);
  if (!makes("handler")) ib_unregister_event_handler(&handler);
  if (!makes("listener")) rdma_destroy_id(listener);
}

// References

static const struct ib_gid_attr* gid;

static noinline int take_references(void) {
  struct net_device* interface = dev_get_by_name(&init_net, "lab0");
  struct ib_device* found = ib_device_get_by_netdev(interface, RDMA_DRIVER_UNKNOWN);  // <- device
  struct rdma_ah_attr route = {.type = RDMA_AH_ATTR_TYPE_ROCE};
  union ib_gid nowhere = {};

  dev_put(interface);
  // The core puts this reference, because the route has taken it over.
  rdma_move_grh_sgid_attr(&route, &nowhere, 0, 64, 0, rdma_get_gid_attr(device, 1, 0));
  rdma_destroy_ah_attr(&route);
  gid = rdma_get_gid_attr(device, 1, 1);  // <- gid
  return found && !IS_ERR(gid) ? 0 : -ENODEV;
}

static void put_device_later(struct work_struct* work) { ib_device_put(device); }  // a tail call
static DECLARE_WORK(late_put, put_device_later);

static noinline void put_references(void) {
  if (!makes("gid")) rdma_put_gid_attr(gid);
  if (!makes("device")) schedule_work(&late_put);
  flush_work(&late_put);
}

// Memory

struct item {
  struct rcu_head rcu;
  struct item* next;
  void* payload;
};

static struct kmem_cache* cache;
static void *small, *cached, *large, *either;
static struct item *parent, *deferred, *pool;

static noinline int allocate_all(void) {
  cache = kmem_cache_create("leftovers", 192, 0, 0, NULL);
  if (!cache) return -ENOMEM;
  small = kmalloc(344, GFP_KERNEL);               // <- kmalloc
  cached = kmem_cache_alloc(cache, GFP_KERNEL);   // <- cache
  large = vmalloc(3 * SZ_4K);                     // <- vmalloc
  either = kvmalloc(500, GFP_KERNEL);             // <- kvmalloc
  parent = kzalloc(sizeof(*parent), GFP_KERNEL);  // <- tree
  deferred = kzalloc(sizeof(*deferred), GFP_KERNEL);
  if (!small || !cached || !large || !either || !parent || !deferred) return -ENOMEM;
  memset(large, 0, 3 * SZ_4K);
  parent->payload = kzalloc(100, GFP_KERNEL);
  return 0;
}

void keep_block(void* block);  // in keeper.c

static noinline void free_all(void) {
  void (*keep)(void*) = symbol_get(keep_block);

  if (!makes("kmalloc")) kfree(small);
  if (!makes("cache")) kmem_cache_free_bulk(cache, 1, &cached);
  if (!makes("vmalloc")) vfree(large);
  if (!makes("kvmalloc")) kvfree(either);
  if (!makes("tree")) {
    kfree(parent->payload);
    kfree(parent);
  }
  kfree_rcu(deferred, rcu);
  while (pool) {
    struct item* next = pool->next;

    kfree(pool);
    pool = next;
  }
  if (!makes("cache")) kmem_cache_destroy(cache);
  if (keep) {
    keep(kzalloc(64, GFP_KERNEL));
    symbol_put(keep_block);
  }
}

// Connections

enum { RECEIVES = 64 };

static struct ib_pd* pd;
static struct ib_cq* cq;
static struct ib_qp* qp;
static void* receives[RECEIVES];

static noinline int post_receive(void* buffer) {
  struct ib_recv_wr request = {.wr_id = (uintptr_t)buffer};
  const struct ib_recv_wr* refused;

  return ib_post_recv(qp, &request, &refused);  // <- post
}

static noinline int connect(void) {
  struct ib_cq_init_attr cq_attributes = {.cqe = 2 * RECEIVES};
  struct ib_qp_init_attr attributes = {.qp_type = IB_QPT_RC,
                                       .cap = {.max_send_wr = 1, .max_recv_wr = RECEIVES}};
  struct ib_qp_attr ready = {.qp_state = IB_QPS_INIT, .port_num = 1};
  struct item* spare = kzalloc(sizeof(*spare), GFP_KERNEL);
  void* session = kzalloc(72, GFP_KERNEL);  // <- session
  int i;

  if (!spare || !session) return -ENOMEM;
  spare->next = pool;  // a pool may grow with each connection
  pool = spare;
  if (!makes("session")) kfree(session);
  attributes.send_cq = attributes.recv_cq = cq = ib_create_cq(device, NULL, NULL, NULL, &cq_attributes);
  pd = ib_alloc_pd(device, 0);
  if (IS_ERR(cq) || IS_ERR(pd)) return -EIO;
  qp = ib_create_qp(pd, &attributes);  // <- receives, flushes
  if (IS_ERR(qp) ||
      ib_modify_qp(qp, &ready, IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_ACCESS_FLAGS))
    return -EIO;
  for (i = 0; i < RECEIVES; ++i) {
    receives[i] = kzalloc(128, GFP_KERNEL);
    if (!receives[i] || post_receive(receives[i])) return -EIO;
  }
  return 0;
}

static noinline void poll_flushes(int count) {
  struct ib_qp_attr failed = {.qp_state = IB_QPS_ERR};
  struct ib_wc completion;
  const unsigned long limit = jiffies + HZ;

  if (ib_modify_qp(qp, &failed, IB_QP_STATE)) return;
  for (; count > 0 && time_before(jiffies, limit); cond_resched()) count -= ib_poll_cq(cq, 1, &completion);
}

static noinline void disconnect(void) {
  int i;

  if (makes("flushes")) poll_flushes(1);
  if (makes("all_flushes")) poll_flushes(RECEIVES);
  ib_destroy_qp(qp);
  if (makes("post")) post_receive(NULL);
  ib_destroy_cq(cq);
  ib_dealloc_pd(pd);
  if (makes("twice")) ib_dealloc_pd(pd);  // <- twice
  for (i = 0; i < RECEIVES; ++i) {
    if (!makes("receives")) kfree(receives[i]);
  }
}

static int __init leftovers_init(void) {
  int round;

  if (register_all() || take_references() || allocate_all()) return -EIO;
  for (round = 0; round < rounds; ++round) {
    if (connect()) return -EIO;
    disconnect();
  }
  return 0;
}

static void __exit leftovers_exit(void) {
  free_all();
  put_references();
  unregister_all();
}

module_init(leftovers_init);
module_exit(leftovers_exit);
MODULE_DESCRIPTION("What a module can leave behind, for rdmasan's tests");
MODULE_LICENSE("Dual BSD/GPL");
