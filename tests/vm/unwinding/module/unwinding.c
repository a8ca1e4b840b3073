// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Opens two queues and closes them again. It is correct unless `mistake` names an error path to get wrong.
#include <linux/module.h>
#include <linux/slab.h>
#include <rdma/ib_verbs.h>

static char* mistake = "";
module_param(mistake, charp, 0);

static bool makes(const char* name) { return !strcmp(mistake, name); }

struct queue {
  struct ib_pd* pd;
  struct ib_cq* cq;
};

static noinline struct queue* open_queue(struct ib_device* device) {
  struct queue* queue = kzalloc(sizeof *queue, GFP_KERNEL);  // <- allocated
  if (!queue) return NULL;
  queue->pd = ib_alloc_pd(device, 0);  // <- created
  if (IS_ERR(queue->pd)) goto free_queue;
  queue->cq = ib_alloc_cq(device, NULL, 1, 0, IB_POLL_DIRECT);  // <- injected
  if (!IS_ERR(queue->cq) || makes("crash")) return queue;
  if (makes("memory")) return ib_dealloc_pd(queue->pd), NULL;
  if (!makes("pd")) ib_dealloc_pd(queue->pd);
free_queue:
  kfree(queue);
  return NULL;
}

static noinline void close_queue(struct queue* queue) {
  if (!queue) return;
  ib_free_cq(queue->cq);
  ib_dealloc_pd(queue->pd);
  kfree(queue);
}

static int use_device(struct ib_device* device) {
  struct queue *first = open_queue(device), *second = open_queue(device);
  close_queue(second);
  close_queue(first);
  return first && second ? 0 : -ENOMEM;
}

static struct ib_client client = {.name = "unwinding", .add = use_device};

static int __init load(void) { return ib_register_client(&client); }
static void __exit unload(void) { ib_unregister_client(&client); }
module_init(load);
module_exit(unload);
MODULE_LICENSE("Dual BSD/GPL");
MODULE_DESCRIPTION("Error paths for rdmasan's tests");
