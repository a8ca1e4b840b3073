// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// The least driver that rdmavt accepts, so that its real CQ code runs with no hardware. It carries no
// traffic. Writing N to the parameter `cycle_cqs` allocates and frees N CQs.
#include <linux/module.h>
#include <linux/pci.h>
#include <rdma/rdma_vt.h>
#include <rdma/rdmavt_qp.h>

enum { CQ_ENTRIES = 128 };

static struct rvt_dev_info* registered;
static struct rvt_ibport port;
static u16 pkeys[] = {IB_DEFAULT_PKEY_FULL};
static const struct attribute_group* no_groups[] = {NULL};
static const struct rvt_operation_params no_operations[RVT_OPERATION_MAX];

// rdmavt wants a PCI device only to name it in log lines.
static struct pci_dev pci = {.dev.init_name = KBUILD_MODNAME};
static struct pci_dev* get_pci_dev(struct rvt_dev_info* rdi) { return &pci; }

static int query_port_state(struct rvt_dev_info* rdi, u32 port_num, struct ib_port_attr* attr) {
  attr->state = IB_PORT_DOWN;
  attr->gid_tbl_len = 1;
  return 0;
}

static int get_guid_be(struct rvt_dev_info* rdi, struct rvt_ibport* rvp, int index, __be64* guid) {
  *guid = cpu_to_be64(1);
  return 0;
}

// Registration fails unless these exist. With no QP, none has anything to do.
static int modify_device(struct ib_device* device, int mask, struct ib_device_modify* change) {
  return -EOPNOTSUPP;
}
static void cap_mask_chg(struct rvt_dev_info* rdi, u32 port_num) {}
static int shut_down_port(struct rvt_dev_info* rdi, u32 port_num) { return 0; }
static void* qp_priv_alloc(struct rvt_dev_info* rdi, struct rvt_qp* qp) { return ERR_PTR(-EOPNOTSUPP); }
static void qp_priv_free(struct rvt_dev_info* rdi, struct rvt_qp* qp) {}
static unsigned free_all_qps(struct rvt_dev_info* rdi) { return 0; }
static void ignore_qp(struct rvt_qp* qp) {}
static void notify_restart_rc(struct rvt_qp* qp, u32 psn, int wait) {}
static bool schedule_send(struct rvt_qp* qp) { return false; }
static int get_pmtu_from_attr(struct rvt_dev_info* rdi, struct rvt_qp* qp, struct ib_qp_attr* attr) {
  return -EINVAL;
}
static u32 mtu_from_qp(struct rvt_dev_info* rdi, struct rvt_qp* qp, u32 pmtu) { return 0; }
static int mtu_to_path_mtu(u32 mtu) { return -EINVAL; }

static const struct rvt_driver_provided callbacks = {
    .get_pci_dev = get_pci_dev,
    .query_port_state = query_port_state,
    .get_guid_be = get_guid_be,
    .cap_mask_chg = cap_mask_chg,
    .shut_down_port = shut_down_port,
    .qp_priv_alloc = qp_priv_alloc,
    .qp_priv_free = qp_priv_free,
    .free_all_qps = free_all_qps,
    .notify_qp_reset = ignore_qp,
    .notify_error_qp = ignore_qp,
    .flush_qp_waiters = ignore_qp,
    .stop_send_queue = ignore_qp,
    .quiesce_qp = ignore_qp,
    .do_send = ignore_qp,
    .notify_restart_rc = notify_restart_rc,
    .schedule_send = schedule_send,
    .get_pmtu_from_attr = get_pmtu_from_attr,
    .mtu_from_qp = mtu_from_qp,
    .mtu_to_path_mtu = mtu_to_path_mtu,
};

static const struct ib_device_ops device_ops = {
    .owner = THIS_MODULE,
    .modify_device = modify_device,
    .port_groups = no_groups,
};

// No capabilities and no MAD size, so the core builds no management QPs.
static const struct rvt_driver_params limits = {
    .props = {.max_cq = 64, .max_cqe = 4096, .max_pd = 16},
    .qp_table_size = 16,
    .lkey_table_size = 8,
    .npkeys = ARRAY_SIZE(pkeys),
    .nports = 1,
    .node = 0,  // rdmavt oopses on NUMA_NO_NODE.
};

static int cycle_cqs(const char* value, const struct kernel_param* parameter) {
  unsigned count;
  int error = kstrtouint(value, 0, &count);

  if (error) return error;
  if (!registered) return -ENODEV;
  while (count--) {
    struct ib_cq* cq = ib_alloc_cq(&registered->ibdev, NULL, CQ_ENTRIES, 0, IB_POLL_SOFTIRQ);

    if (IS_ERR(cq)) return PTR_ERR(cq);
    ib_free_cq(cq);
  }
  return 0;
}
module_param_call(cycle_cqs, cycle_cqs, NULL, NULL, 0200);

// The parameter can be written while the module loads or unloads.
static void publish(struct rvt_dev_info* rdi) {
  kernel_param_lock(THIS_MODULE);
  registered = rdi;
  kernel_param_unlock(THIS_MODULE);
}

static int __init add_device(void) {
  struct rvt_dev_info* rdi = rvt_alloc_device(sizeof(*rdi), 1);
  int error;

  if (!rdi) return -ENOMEM;
  dev_set_name(&rdi->ibdev.dev, "rvt0");
  ib_set_device_ops(&rdi->ibdev, &device_ops);
  rdi->ibdev.phys_port_cnt = 1;
  rdi->driver_f = callbacks;
  rdi->dparms = limits;
  rdi->post_parms = no_operations;
  rvt_init_port(rdi, &port, 0, pkeys);

  error = rvt_register_device(rdi);
  if (error) {
    rvt_dealloc_device(rdi);
    return error;
  }
  publish(rdi);
  return 0;
}

static void __exit remove_device(void) {
  struct rvt_dev_info* rdi = registered;

  publish(NULL);
  rvt_unregister_device(rdi);
  rvt_dealloc_device(rdi);
}

module_init(add_device);
module_exit(remove_device);
MODULE_DESCRIPTION("An rdmavt device with no hardware, for rdmasan's lab");
MODULE_LICENSE("Dual BSD/GPL");
