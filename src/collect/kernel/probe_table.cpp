#include "collect/kernel/probe_table.hpp"

#include "cpu_probes.bpf.h"

namespace rdmasan::kernel {

// Within a phase, probes are attached in the order of their rows.
std::span<const Probe> probe_table() {
  using enum Hook;
  using enum Group;
  using enum Phase;
  using enum Need;
  using enum Skip;
  // clang-format off
  static const std::vector<Probe> table{
    {"ib_device_get_by_index",        {fexit},             devices,     early,      required,  loses_event},

    {"softirq_entry",                 {raw_tp},            queues,      early,      required,  harmless},
    {"kprobes_inc_nmissed_count",     {fentry},            queues,      early,      optional,  harmless},
    {"ib_create_qp_kernel",           {fexit},             queues,      late,       required,  loses_busy_event},
    {"_ib_modify_qp",                 {fexit},             queues,      early,      optional,  loses_busy_event},
    {"driver_post_send",              {kprobe},            queues,      per_device, required,  loses_count},
    {"driver_post_recv",              {kprobe},            queues,      per_device, required,  loses_count},
    {"driver_post",                   {kretprobe},         queues,      per_device, required,  loses_count},
    {"driver_poll_cq",                {kprobe, kretprobe}, queues,      per_device, required,  loses_count},
    {"cq_poll",                       {raw_tp},            queues,      early,      required,  harmless},

    {"rdma_restrack_new",             {fentry},            memory,      late,       required,  loses_busy_event},
    {"rdma_restrack_put",             {fentry},            memory,      early,      required,  loses_busy_event},
    {"ib_alloc_mr",                   {fentry, fexit},     memory,      late,       required,  loses_busy_event},
    {"ib_alloc_mr_integrity",         {fentry},            memory,      late,       if_exists, loses_event},
    {"_rdma_create_ah",               {fentry},            memory,      late,       optional,  loses_event},
    {"kmalloc",                       {raw_tp},            memory,      late,       required,  harmless},
    {"kmem_cache_alloc",              {raw_tp},            memory,      late,       required,  harmless},
    {"kvmalloc",                      {fexit},             memory,      late,       if_exists, harmless,
        /*stand_in=*/"", /*targets=*/{"__kvmalloc_node_noprof", "kvmalloc_node_noprof", "kvmalloc_node"}},
    {"vmalloc",                       {kprobe, kretprobe}, memory,      late,       required,  harmless,
        /*stand_in=*/"", /*targets=*/{"__vmalloc_node_range_noprof", "__vmalloc_node_range"}},
    {"kfree",                         {raw_tp},            memory,      early,      required,  loses_free},
    {"kmem_cache_free",               {raw_tp},            memory,      early,      required,  loses_free},
    {"kmem_cache_free_bulk",          {fentry},            memory,      early,      required,  loses_free},
    {"vfree",                         {fentry},            memory,      early,      required,  loses_free},
    {"vfree_atomic",                  {fentry},            memory,      early,      if_exists, loses_free},
    {"kvfree_call_rcu",               {fentry},            memory,      early,      required,  loses_free},

    {"rdma_rw_ctx_init",              {kprobe, kretprobe}, rw_contexts, late,       required,  harmless},
    {"rdma_rw_ctx_init_bvec",         {kprobe, kretprobe}, rw_contexts, late,       if_exists, harmless},
    {"rdma_rw_ctx_signature_init",    {kprobe, kretprobe}, rw_contexts, late,       if_exists, harmless},
    {"rdma_rw_ctx_destroy",           {fentry},            rw_contexts, early,      required,  loses_busy_event},
    {"rdma_rw_ctx_destroy_bvec",      {fentry},            rw_contexts, early,      if_exists, loses_busy_event},
    {"rdma_rw_ctx_destroy_signature", {kprobe},            rw_contexts, early,      if_exists, loses_count},

    {"ib_device_get_by_netdev",       {fexit},             references,  late,       if_exists, harmless},
    {"ib_device_get_by_name",         {fexit},             references,  late,       if_exists, harmless},
    {"ib_device_put",                 {fexit},             references,  early,      required,  harmless},
    {"rdma_get_gid_attr",             {fexit},             references,  late,       required,  harmless},
    {"rdma_find_gid",                 {fexit},             references,  late,       if_exists, harmless},
    {"rdma_find_gid_by_port",         {fexit},             references,  late,       if_exists, harmless},
    {"rdma_hold_gid_attr",            {fexit},             references,  late,       if_exists, harmless},
    {"rdma_put_gid_attr",             {fexit},             references,  early,      required,  harmless},

    {"rdma_restrack_add",             {fexit},             objects,     late,       required,  loses_busy_event},
    {"_rdma_create_ah",               {fexit},             objects,     late,       optional,  loses_event},
    {"ib_alloc_xrcd_user",            {fexit},             objects,     late,       if_exists, loses_event},
    {"ib_create_wq",                  {fexit},             objects,     late,       if_exists, loses_event},
    {"__rdma_create_kernel_id",       {fexit},             objects,     late,       required,  loses_busy_event},
    {"rdma_create_user_id",           {fexit},             objects,     late,       required,  loses_event},
    {"__rdma_create_id",              {fexit},             objects,     late,       optional,  loses_busy_event,
        /*stand_in=*/"rdma_restrack_add"},
    {"ib_dealloc_pd_user",            {fentry, fexit},     objects,     early,      required,  loses_event},
    {"ib_destroy_cq_user",            {fentry, fexit},     objects,     early,      required,  loses_event},
    {"ib_destroy_qp_user",            {fentry, fexit},     objects,     early,      required,  loses_busy_event},
    {"ib_destroy_srq_user",           {fentry, fexit},     objects,     early,      required,  loses_event},
    {"ib_dealloc_xrcd_user",          {fentry, fexit},     objects,     early,      if_exists, loses_event},
    {"ib_destroy_wq_user",            {fentry, fexit},     objects,     early,      if_exists, loses_event},
    {"ib_dereg_mr_user",              {fentry, fexit},     objects,     early,      required,  loses_busy_event},
    {"rdma_destroy_ah_user",          {fentry, fexit},     objects,     early,      required,  loses_event},
    {"ib_free_cq",                    {fentry, fexit},     objects,     early,      required,  loses_event},
    {"_destroy_id",                   {fentry, fexit},     objects,     early,      optional,  loses_busy_event},

    {"rdma_disconnect",               {fentry, fexit},     connections, early,      required,  loses_busy_event},
    {"rdma_create_qp",                {fentry, fexit},     connections, early,      required,  loses_busy_event},
    {"add_client_context",            {fentry, fexit},     devices,     early,      optional,  loses_event},
    {"ib_mr_pool_init",               {fentry, fexit},     pools,       early,      required,  loses_busy_event},
    {"ib_drain_sq",                   {fentry, fexit},     drains,      early,      required,  loses_busy_event},
    {"ib_drain_rq",                   {fentry, fexit},     drains,      early,      required,  loses_busy_event},
    {"ib_drain_qp",                   {fentry, fexit},     drains,      early,      required,  loses_busy_event},
    {"rdma_restrack_del",             {fentry},            objects,     early,      required,  loses_busy_event},
    {"rdma_restrack_commit_del",      {fentry},            objects,     early,      optional,  loses_event,
        /*stand_in=*/"rdma_restrack_del"},
    {"ib_cq_pool_get",                {fexit},             pools,       late,       required,  loses_busy_event},
    {"ib_cq_pool_put",                {fentry},            pools,       early,      required,  loses_busy_event},
    {"rdma_listen",                   {fexit},             connections, early,      required,  loses_event},
    {"cma_cm_event_handler",          {fentry},            connections, early,      optional,  loses_busy_event},

    {"disable_device",                {fentry, fexit},     devices,     early,      optional,  loses_event},
    {"rdma_restrack_clean",           {fentry},            devices,     early,      required,  loses_event},
    {"ib_register_device",            {fexit},             devices,     early,      required,  loses_event},
    {"ib_device_rename",              {fentry, fexit},     devices,     early,      if_exists, loses_event},

    {"module_load",                   {raw_tp},            modules,     early,      required,  loses_event},
    {"module_free",                   {raw_tp},            modules,     early,      required,  loses_event},
    {"delete_module",                 {fentry, fexit},     modules,     early,      optional,  loses_event,
        /*stand_in=*/"", /*targets=*/{CPU_SYSCALL_WRAPPER("delete_module")}},
    {"module_refcount",               {fentry},            modules,     early,      if_exists, harmless},

    {"ib_register_event_handler",     {fexit},             registrations, late,     required,  loses_event},
    {"ib_unregister_event_handler",   {fentry},            registrations, early,    required,  loses_event},
    {"ib_register_client",            {fexit},             registrations, late,     required,  loses_event},
    {"ib_unregister_client",          {fentry},            registrations, early,    required,  loses_event},
    {"ib_mad_create_agent",           {raw_tp},            registrations, late,     optional,  harmless},
    {"ib_unregister_mad_agent",       {fentry},            registrations, early,    required,  loses_event},

    {"cm_destroy_id",                 {fentry},            ib_cm_ids,   early,      for_group, loses_busy_event},
    {"ib_create_cm_id",               {fexit},             ib_cm_ids,   late,       required,  loses_busy_event},
    {"ib_send_cm_rep",                {fentry},            ib_cm_ids,   late,       required,  loses_busy_event},
  };
  // clang-format on
  return table;
}

}  // namespace rdmasan::kernel
