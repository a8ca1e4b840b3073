#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "model/resource.hpp"

// A row for every call of libibverbs, librdmacm and the direct verbs that the shim wraps. Each call takes at
// most six integers or pointers, unless `takes_seven_arguments` names it. unwrapped_calls.hpp lists the calls
// that make or release something and have no row.
//
// EXPORTED(name, symbol version, action, kind of its first argument, kind that it makes, how it fails)
// SLOT(name, its pointer in struct verbs_context, ...) is an inline verb, which calls through the context.
// clang-format off
#define RDMASAN_API(EXPORTED, SLOT)                                                                          \
  EXPORTED(ibv_get_device_list,        "IBVERBS_1.1",  use,     unknown,       unknown,       null)          \
  EXPORTED(ibv_open_device,            "IBVERBS_1.1",  create,  unknown,       context,       null)          \
  EXPORTED(ibv_import_device,          "IBVERBS_1.10", create,  unknown,       context,       null)          \
  EXPORTED(ibv_close_device,           "IBVERBS_1.1",  destroy, context,       unknown,       never)         \
  EXPORTED(ibv_query_device,           "IBVERBS_1.1",  use,     context,       unknown,       error_number)  \
  EXPORTED(ibv_query_gid,              "IBVERBS_1.1",  use,     context,       unknown,       minus_one)     \
  EXPORTED(ibv_alloc_pd,               "IBVERBS_1.1",  create,  context,       pd,            null)          \
  EXPORTED(ibv_dealloc_pd,             "IBVERBS_1.1",  destroy, pd,            unknown,       never)         \
  EXPORTED(ibv_import_pd,              "IBVERBS_1.10", borrow,  context,       pd,            null)          \
  EXPORTED(ibv_unimport_pd,            "IBVERBS_1.10", drop,    pd,            unknown,       never)         \
  EXPORTED(ibv_reg_mr,                 "IBVERBS_1.1",  create,  pd,            mr,            null)          \
  EXPORTED(ibv_reg_mr_iova,            "IBVERBS_1.7",  create,  pd,            mr,            null)          \
  EXPORTED(ibv_reg_mr_iova2,           "IBVERBS_1.8",  create,  pd,            mr,            null)          \
  EXPORTED(ibv_reg_dmabuf_mr,          "IBVERBS_1.12", create,  pd,            mr,            null)          \
  EXPORTED(ibv_reg_mr_ex,              "IBVERBS_1.15", create,  pd,            mr,            null)          \
  EXPORTED(ibv_rereg_mr,               "IBVERBS_1.1",  use,     mr,            unknown,       never)         \
  EXPORTED(ibv_dereg_mr,               "IBVERBS_1.1",  destroy, mr,            unknown,       never)         \
  EXPORTED(ibv_import_mr,              "IBVERBS_1.10", borrow,  pd,            mr,            null)          \
  EXPORTED(ibv_unimport_mr,            "IBVERBS_1.10", drop,    mr,            unknown,       never)         \
  EXPORTED(ibv_reg_buf_mr,             "IBVERBS_1.17", create,  pd,            mr,            null)          \
  EXPORTED(ibv_alloc_buf,              "IBVERBS_1.17", create,  pd,            buf,           null)          \
  EXPORTED(ibv_free_buf,               "IBVERBS_1.17", drop,    buf,           unknown,       never)         \
  EXPORTED(ibv_alloc_dmah,             "IBVERBS_1.15", create,  context,       dmah,          null)          \
  EXPORTED(ibv_dealloc_dmah,           "IBVERBS_1.15", destroy, dmah,          unknown,       never)         \
  EXPORTED(ibv_create_comp_cntr,       "IBVERBS_1.18", create,  context,       comp_cntr,     null)          \
  EXPORTED(ibv_destroy_comp_cntr,      "IBVERBS_1.18", destroy, comp_cntr,     unknown,       never)         \
  EXPORTED(ibv_import_dm,              "IBVERBS_1.13", borrow,  context,       dm,            null)          \
  EXPORTED(ibv_unimport_dm,            "IBVERBS_1.13", drop,    dm,            unknown,       never)         \
  EXPORTED(ibv_create_comp_channel,    "IBVERBS_1.0",  create,  context,       comp_channel,  null)          \
  EXPORTED(ibv_destroy_comp_channel,   "IBVERBS_1.0",  destroy, comp_channel,  unknown,       never)         \
  EXPORTED(ibv_create_cq,              "IBVERBS_1.1",  create,  context,       cq,            null)          \
  EXPORTED(ibv_resize_cq,              "IBVERBS_1.1",  use,     cq,            unknown,       error_number)  \
  EXPORTED(ibv_destroy_cq,             "IBVERBS_1.1",  destroy, cq,            unknown,       never)         \
  EXPORTED(ibv_get_cq_event,           "IBVERBS_1.1",  event,   comp_channel,  unknown,       never)         \
  EXPORTED(ibv_ack_cq_events,          "IBVERBS_1.1",  event,   cq,            unknown,       never)         \
  EXPORTED(ibv_get_async_event,        "IBVERBS_1.1",  event,   context,       unknown,       never)         \
  EXPORTED(ibv_ack_async_event,        "IBVERBS_1.1",  event,   unknown,       unknown,       never)         \
  EXPORTED(ibv_create_srq,             "IBVERBS_1.1",  create,  pd,            srq,           null)          \
  EXPORTED(ibv_modify_srq,             "IBVERBS_1.1",  use,     srq,           unknown,       error_number)  \
  EXPORTED(ibv_query_srq,              "IBVERBS_1.1",  use,     srq,           unknown,       never)         \
  EXPORTED(ibv_destroy_srq,            "IBVERBS_1.1",  destroy, srq,           unknown,       never)         \
  EXPORTED(ibv_create_qp,              "IBVERBS_1.1",  create,  pd,            qp,            null)          \
  EXPORTED(ibv_modify_qp,              "IBVERBS_1.1",  use,     qp,            unknown,       error_number)  \
  EXPORTED(ibv_query_qp,               "IBVERBS_1.1",  use,     qp,            unknown,       error_number)  \
  EXPORTED(ibv_qp_to_qp_ex,            "IBVERBS_1.6",  use,     qp,            unknown,       never)         \
  EXPORTED(ibv_query_ece,              "IBVERBS_1.10", use,     qp,            unknown,       never)         \
  EXPORTED(ibv_set_ece,                "IBVERBS_1.10", use,     qp,            unknown,       never)         \
  EXPORTED(ibv_attach_mcast,           "IBVERBS_1.1",  use,     qp,            unknown,       error_number)  \
  EXPORTED(ibv_detach_mcast,           "IBVERBS_1.1",  use,     qp,            unknown,       never)         \
  EXPORTED(ibv_destroy_qp,             "IBVERBS_1.1",  destroy, qp,            unknown,       never)         \
  EXPORTED(ibv_create_ah,              "IBVERBS_1.1",  create,  pd,            ah,            null)          \
  EXPORTED(ibv_create_ah_from_wc,      "IBVERBS_1.1",  create,  pd,            ah,            null)          \
  EXPORTED(ibv_destroy_ah,             "IBVERBS_1.1",  destroy, ah,            unknown,       never)         \
  EXPORTED(mlx5dv_open_device,                        "MLX5_1.7",    create,  unknown,  context,     null)   \
  EXPORTED(mlx5dv_create_cq,                          "MLX5_1.1",    create,  context,  cq,          null)   \
  EXPORTED(mlx5dv_create_qp,                          "MLX5_1.3",    create,  context,  qp,          null)   \
  EXPORTED(mlx5dv_create_wq,                          "MLX5_1.3",    create,  context,  wq,          null)   \
  EXPORTED(mlx5dv_init_obj,                           "MLX5_1.2",    direct,  unknown,  unknown,     never)  \
  EXPORTED(mlx5dv_qp_ex_from_ibv_qp_ex,               "MLX5_1.10",   direct,  qp,       unknown,     never)  \
  EXPORTED(mlx5dv_reg_dmabuf_mr,                      "MLX5_1.25",   create,  pd,       mr,          null)   \
  EXPORTED(mlx5dv_alloc_dm,                           "MLX5_1.10",   create,  context,  dm,          null)   \
  EXPORTED(mlx5dv_create_mkey,                        "MLX5_1.10",   create,  unknown,  mkey,        null)   \
  EXPORTED(mlx5dv_destroy_mkey,                       "MLX5_1.10",   destroy, mkey,     unknown,     never)  \
  EXPORTED(mlx5dv_devx_obj_create,                    "MLX5_1.7",    create,  context,  devx,        null)   \
  EXPORTED(mlx5dv_devx_obj_modify,                    "MLX5_1.7",    use,     devx,     unknown,     error_number)\
  EXPORTED(mlx5dv_devx_obj_query,                     "MLX5_1.7",    use,     devx,     unknown,     never)  \
  EXPORTED(mlx5dv_devx_obj_destroy,                   "MLX5_1.7",    destroy, devx,     unknown,     never)  \
  EXPORTED(mlx5dv_devx_obj_import,                    "MLX5_1.27",   borrow,  context,  devx,        null)   \
  EXPORTED(mlx5dv_devx_obj_unimport,                  "MLX5_1.27",   drop,    devx,     unknown,     never)  \
  EXPORTED(mlx5dv_devx_umem_reg,                      "MLX5_1.7",    create,  context,  umem,        null)   \
  EXPORTED(mlx5dv_devx_umem_reg_ex,                   "MLX5_1.19",   create,  context,  umem,        null)   \
  EXPORTED(mlx5dv_devx_umem_dereg,                    "MLX5_1.7",    destroy, umem,     unknown,     never)  \
  EXPORTED(mlx5dv_devx_umem_import,                   "MLX5_1.27",   borrow,  context,  umem,        null)   \
  EXPORTED(mlx5dv_devx_umem_unimport,                 "MLX5_1.27",   drop,    umem,     unknown,     never)  \
  EXPORTED(mlx5dv_devx_alloc_uar,                     "MLX5_1.7",    create,  context,  uar,         null)   \
  EXPORTED(mlx5dv_devx_free_uar,                      "MLX5_1.7",    drop,    uar,      unknown,     never)  \
  EXPORTED(mlx5dv_devx_create_eq,                     "MLX5_1.23",   create,  context,  other,       null)   \
  EXPORTED(mlx5dv_devx_destroy_eq,                    "MLX5_1.23",   destroy, other,    unknown,     never)  \
  EXPORTED(mlx5dv_devx_alloc_msi_vector,              "MLX5_1.23",   create,  context,  other,       null)   \
  EXPORTED(mlx5dv_devx_free_msi_vector,               "MLX5_1.23",   destroy, other,    unknown,     never)  \
  EXPORTED(mlx5dv_devx_create_cmd_comp,               "MLX5_1.9",    create,  context,  other,       null)   \
  EXPORTED(mlx5dv_devx_destroy_cmd_comp,              "MLX5_1.9",    drop,    other,    unknown,     never)  \
  EXPORTED(mlx5dv_devx_create_event_channel,          "MLX5_1.11",   create,  context,  other,       null)   \
  EXPORTED(mlx5dv_devx_destroy_event_channel,         "MLX5_1.11",   drop,    other,    unknown,     never)  \
  EXPORTED(mlx5dv_alloc_var,                          "MLX5_1.12",   create,  context,  other,       null)   \
  EXPORTED(mlx5dv_free_var,                           "MLX5_1.12",   drop,    other,    unknown,     never)  \
  EXPORTED(mlx5dv_var_import,                         "MLX5_1.27",   borrow,  context,  other,       null)   \
  EXPORTED(mlx5dv_var_unimport,                       "MLX5_1.27",   drop,    other,    unknown,     never)  \
  EXPORTED(mlx5dv_pp_alloc,                           "MLX5_1.13",   create,  context,  other,       null)   \
  EXPORTED(mlx5dv_pp_free,                            "MLX5_1.13",   drop,    other,    unknown,     never)  \
  EXPORTED(mlx5dv_dek_create,                         "MLX5_1.21",   create,  context,  other,       null)   \
  EXPORTED(mlx5dv_dek_destroy,                        "MLX5_1.21",   destroy, other,    unknown,     never)  \
  EXPORTED(mlx5dv_crypto_login_create,                "MLX5_1.24",   create,  context,  other,       null)   \
  EXPORTED(mlx5dv_crypto_login_destroy,               "MLX5_1.24",   destroy, other,    unknown,     never)  \
  EXPORTED(mlx5dv_sched_node_create,                  "MLX5_1.17",   create,  context,  other,       null)   \
  EXPORTED(mlx5dv_sched_node_destroy,                 "MLX5_1.17",   destroy, other,    unknown,     never)  \
  EXPORTED(mlx5dv_sched_leaf_create,                  "MLX5_1.17",   create,  context,  other,       null)   \
  EXPORTED(mlx5dv_sched_leaf_destroy,                 "MLX5_1.17",   destroy, other,    unknown,     never)  \
  EXPORTED(mlx5dv_create_flow,                        "MLX5_1.6",    create,  steering, flow,        null)   \
  EXPORTED(__mlx5dv_create_flow,                      "MLX5_1.25.1", create,  steering, flow,        null)   \
  EXPORTED(mlx5dv_create_flow_action_esp,             "MLX5_1.5",    create,  context,  flow_action, null)   \
  EXPORTED(mlx5dv_create_flow_action_modify_header,   "MLX5_1.7",    create,  context,  flow_action, null)   \
  EXPORTED(mlx5dv_create_flow_action_packet_reformat, "MLX5_1.7",    create,  context,  flow_action, null)   \
  EXPORTED(mlx5dv_create_flow_matcher,                "MLX5_1.6",    create,  context,  steering,    null)   \
  EXPORTED(mlx5dv_destroy_flow_matcher,               "MLX5_1.6",    destroy, steering, unknown,     never)  \
  EXPORTED(mlx5dv_create_steering_anchor,             "MLX5_1.24",   create,  context,  steering,    null)   \
  EXPORTED(mlx5dv_destroy_steering_anchor,            "MLX5_1.24",   destroy, steering, unknown,     never)  \
  EXPORTED(mlx5dv_dr_domain_create,                   "MLX5_1.10",   create,  context,  steering,    null)   \
  EXPORTED(mlx5dv_dr_domain_destroy,                  "MLX5_1.10",   destroy, steering, unknown,     never)  \
  EXPORTED(mlx5dv_dr_table_create,                    "MLX5_1.10",   create,  steering, steering,    null)   \
  EXPORTED(mlx5dv_dr_table_destroy,                   "MLX5_1.10",   destroy, steering, unknown,     never)  \
  EXPORTED(mlx5dv_dr_matcher_create,                  "MLX5_1.10",   create,  steering, steering,    null)   \
  EXPORTED(mlx5dv_dr_matcher_destroy,                 "MLX5_1.10",   destroy, steering, unknown,     never)  \
  EXPORTED(mlx5dv_dr_rule_create,                     "MLX5_1.10",   create,  steering, steering,    null)   \
  EXPORTED(mlx5dv_dr_rule_destroy,                    "MLX5_1.10",   destroy, steering, unknown,     never)  \
  EXPORTED(mlx5dv_dr_action_create_aso,               "MLX5_1.17",   create,  steering, steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_default_miss,      "MLX5_1.14",   create,  unknown,  steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_dest_array,        "MLX5_1.16",   create,  steering, steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_dest_devx_tir,     "MLX5_1.15",   create,  devx,     steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_dest_ib_port,      "MLX5_1.21",   create,  steering, steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_dest_ibv_qp,       "MLX5_1.10",   create,  qp,       steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_dest_root_table,   "MLX5_1.24",   create,  steering, steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_dest_table,        "MLX5_1.10",   create,  steering, steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_dest_vport,        "MLX5_1.10",   create,  steering, steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_drop,              "MLX5_1.10",   create,  unknown,  steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_flow_counter,      "MLX5_1.10",   create,  devx,     steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_flow_meter,        "MLX5_1.12",   create,  unknown,  steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_flow_sampler,      "MLX5_1.16",   create,  unknown,  steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_modify_header,     "MLX5_1.10",   create,  steering, steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_packet_reformat,   "MLX5_1.10",   create,  steering, steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_pop_vlan,          "MLX5_1.17",   create,  unknown,  steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_push_vlan,         "MLX5_1.17",   create,  steering, steering,    null)   \
  EXPORTED(mlx5dv_dr_action_create_tag,               "MLX5_1.10",   create,  unknown,  steering,    null)   \
  EXPORTED(mlx5dv_dr_action_destroy,                  "MLX5_1.10",   destroy, steering, unknown,     never)  \
  EXPORTED(efadv_create_driver_qp,                    "EFA_1.0",     create,  pd,       qp,          null)   \
  EXPORTED(efadv_create_qp_ex,                        "EFA_1.1",     create,  context,  qp,          null)   \
  EXPORTED(efadv_create_cq,                           "EFA_1.2",     create,  context,  cq,          null)   \
  EXPORTED(efadv_create_comp_cntr,                    "EFA_1.7",     create,  context,  comp_cntr,   null)   \
  EXPORTED(efadv_query_qp_wqs,                        "EFA_1.4",     direct,  qp,       unknown,     never)  \
  EXPORTED(efadv_query_cq,                            "EFA_1.4",     direct,  cq,       unknown,     never)  \
  EXPORTED(rdma_create_event_channel,  "RDMACM_1.0",   create,  unknown,       event_channel, null)          \
  EXPORTED(rdma_destroy_event_channel, "RDMACM_1.0",   drop,    event_channel, unknown,       never)         \
  EXPORTED(rdma_create_id,             "RDMACM_1.0",   create,  unknown,       cm_id,         minus_one)     \
  EXPORTED(rdma_create_ep,             "RDMACM_1.0",   create,  unknown,       cm_id,         minus_one)     \
  EXPORTED(rdma_destroy_id,            "RDMACM_1.0",   destroy, cm_id,         unknown,       never)         \
  EXPORTED(rdma_destroy_ep,            "RDMACM_1.0",   use,     cm_id,         unknown,       never)         \
  EXPORTED(rdma_bind_addr,             "RDMACM_1.0",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_resolve_addr,          "RDMACM_1.0",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_resolve_route,         "RDMACM_1.0",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_create_qp,             "RDMACM_1.0",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_create_qp_ex,          "RDMACM_1.0",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_destroy_qp,            "RDMACM_1.0",   use,     cm_id,         unknown,       never)         \
  EXPORTED(rdma_create_srq,            "RDMACM_1.0",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_create_srq_ex,         "RDMACM_1.0",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_destroy_srq,           "RDMACM_1.0",   use,     cm_id,         unknown,       never)         \
  EXPORTED(rdma_listen,                "RDMACM_1.0",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_get_request,           "RDMACM_1.0",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_connect,               "RDMACM_1.0",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_establish,             "RDMACM_1.2",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_accept,                "RDMACM_1.0",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_reject,                "RDMACM_1.0",   use,     cm_id,         unknown,       never)         \
  EXPORTED(rdma_reject_ece,            "RDMACM_1.3",   use,     cm_id,         unknown,       never)         \
  EXPORTED(rdma_notify,                "RDMACM_1.0",   use,     cm_id,         unknown,       never)         \
  EXPORTED(rdma_set_option,            "RDMACM_1.0",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_join_multicast,        "RDMACM_1.0",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_join_multicast_ex,     "RDMACM_1.1",   use,     cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_leave_multicast,       "RDMACM_1.0",   wait,    cm_id,         unknown,       never)         \
  EXPORTED(rdma_migrate_id,            "RDMACM_1.0",   wait,    cm_id,         unknown,       minus_one)     \
  EXPORTED(rdma_disconnect,            "RDMACM_1.0",   wait,    cm_id,         unknown,       never)         \
  EXPORTED(rdma_get_cm_event,          "RDMACM_1.0",   event,   event_channel, unknown,       never)         \
  EXPORTED(rdma_ack_cm_event,          "RDMACM_1.0",   event,   unknown,       unknown,       never)         \
  SLOT(ibv_post_send,              context.ops.post_send,  data,    qp,            unknown,       error_number)\
  SLOT(ibv_post_recv,              context.ops.post_recv,  data,    qp,            unknown,       error_number)\
  SLOT(ibv_post_srq_recv,          context.ops.post_srq_recv,data,    srq,           unknown,       error_number)\
  SLOT(ibv_bind_mw,                context.ops.bind_mw,    data,    qp,            unknown,       never)     \
  SLOT(ibv_poll_cq,                context.ops.poll_cq,    data,    cq,            unknown,       never)     \
  SLOT(ibv_req_notify_cq,          context.ops.req_notify_cq,data,    cq,            unknown,       error_number)\
  SLOT(ibv_alloc_mw,               context.ops.alloc_mw,   create,  pd,            mw,            null)          \
  SLOT(ibv_dealloc_mw,             context.ops.dealloc_mw, destroy, mw,            unknown,       never)         \
  SLOT(ibv_create_cq_ex,           create_cq_ex,           create,  context,       cq,            null)          \
  SLOT(ibv_modify_cq,              modify_cq,              use,     cq,            unknown,       never)         \
  SLOT(ibv_create_qp_ex,           create_qp_ex,           create,  context,       qp,            null)          \
  SLOT(ibv_open_qp,                open_qp,                create,  context,       qp,            null)          \
  SLOT(ibv_create_srq_ex,          create_srq_ex,          create,  context,       srq,           null)          \
  SLOT(ibv_open_xrcd,              open_xrcd,              create,  context,       xrcd,          null)          \
  SLOT(ibv_close_xrcd,             close_xrcd,             destroy, xrcd,          unknown,       never)         \
  SLOT(ibv_create_flow,            ibv_create_flow,        create,  qp,            flow,          null)          \
  SLOT(ibv_destroy_flow,           ibv_destroy_flow,       destroy, flow,          unknown,       never)         \
  SLOT(ibv_create_flow_action_esp, create_flow_action_esp, create,  context,       flow_action,   null)          \
  SLOT(ibv_destroy_flow_action,    destroy_flow_action,    destroy, flow_action,   unknown,       never)         \
  SLOT(ibv_create_wq,              create_wq,              create,  context,       wq,            null)          \
  SLOT(ibv_modify_wq,              modify_wq,              use,     wq,            unknown,       error_number)  \
  SLOT(ibv_destroy_wq,             destroy_wq,             destroy, wq,            unknown,       never)         \
  SLOT(ibv_create_rwq_ind_table,   create_rwq_ind_table,   create,  context,       rwq_ind_table, null)          \
  SLOT(ibv_destroy_rwq_ind_table,  destroy_rwq_ind_table,  destroy, rwq_ind_table, unknown,       never)         \
  SLOT(ibv_alloc_td,               alloc_td,               create,  context,       td,            null)          \
  SLOT(ibv_dealloc_td,             dealloc_td,             destroy, td,            unknown,       never)         \
  SLOT(ibv_alloc_parent_domain,    alloc_parent_domain,    create,  context,       pd,            null)          \
  SLOT(ibv_alloc_dm,               alloc_dm,               create,  context,       dm,            null)          \
  SLOT(ibv_free_dm,                free_dm,                destroy, dm,            unknown,       never)         \
  SLOT(ibv_reg_dm_mr,              reg_dm_mr,              create,  pd,            mr,            null)          \
  SLOT(ibv_alloc_null_mr,          alloc_null_mr,          create,  pd,            mr,            null)          \
  SLOT(ibv_create_counters,        create_counters,        create,  context,       counters,      null)          \
  SLOT(ibv_destroy_counters,       destroy_counters,       destroy, counters,      unknown,       never)

// These calls have hand-written hooks, and need a row only so that a stack can name them. The last three are no
// calls, but mishaps that `--fail` can bring about.
#define RDMASAN_NAMED(NAMED) NAMED(ibv_wr_complete, error_number) NAMED(ibv_wr_start, never) NAMED(ibv_wr_set_sge, never) \
  NAMED(ibv_start_poll, never) NAMED(free, never) NAMED(munmap, never) NAMED(mmap, never) NAMED(mremap, never) \
  NAMED(madvise, never) NAMED(shmat, never) NAMED(shmdt, never) NAMED(brk, never) NAMED(sbrk, never) NAMED(crash, never) \
  NAMED(wc_error, error_number) NAMED(cm_rejected, error_number) NAMED(peer_death, error_number)
// clang-format on

namespace rdmasan::shim {

// Each enumerator gets an underscore, because verbs.h defines some of the names as macros.
#define RDMASAN_API_ID(name, ...) name##_,
enum class Api : std::uint16_t { RDMASAN_API(RDMASAN_API_ID, RDMASAN_API_ID) RDMASAN_NAMED(RDMASAN_API_ID) };

enum class Action : std::uint8_t {
  use,
  create,
  borrow,   // makes a view of what another process owns
  destroy,  // destroys, and returns 0 or an error
  drop,     // destroys, and returns nothing
  wait,     // uses an object, and may block until its events are acknowledged
  event,    // takes or acknowledges an event
  data,     // is on the data path, which --checks lifecycle leaves alone
  direct,   // lets the program make keys or drive queues without the verbs
};

enum class FailsWith : std::uint8_t { never, null, minus_one, error_number };

struct ApiRow {
  const char* name;
  const char* version;  // null for a slot
  Action action;
  Resource subject;
  Resource made;
  FailsWith failure;

  constexpr std::string_view library() const {
    std::string_view text = name;
    while (text.starts_with('_')) text.remove_prefix(1);
    return text.starts_with("rdma_") || text == "cm_rejected"                       ? "librdmacm.so.1"
           : text.starts_with("mlx5dv_")                                            ? "libmlx5.so.1"
           : text.starts_with("efadv_")                                             ? "libefa.so.1"
           : text.starts_with("ibv_") || text == "wc_error" || text == "peer_death" ? "libibverbs.so.1"
                                                                                    : "libc.so.6";
  }
};

#define RDMASAN_EXPORTED_ROW(name, version, action, subject, made, failure) \
  ApiRow{#name, version, Action::action, Resource::subject, Resource::made, FailsWith::failure},
#define RDMASAN_SLOT_ROW(name, slot, action, subject, made, failure) \
  ApiRow{#name, nullptr, Action::action, Resource::subject, Resource::made, FailsWith::failure},
#define RDMASAN_NAMED_ROW(name, failure) RDMASAN_SLOT_ROW(name, , data, unknown, unknown, failure)
inline constexpr std::array api_rows{RDMASAN_API(RDMASAN_EXPORTED_ROW, RDMASAN_SLOT_ROW)
                                         RDMASAN_NAMED(RDMASAN_NAMED_ROW)};

constexpr const ApiRow& row_of(Api api) { return api_rows[static_cast<std::size_t>(api)]; }

constexpr bool takes_seven_arguments(Api api) { return api == Api::mlx5dv_reg_dmabuf_mr_; }

// A program's source says ibv_reg_mr or mlx5dv_create_flow, whichever symbol the header's macro picks.
constexpr Api family_of(Api api) {
  if (api == Api::__mlx5dv_create_flow_) return Api::mlx5dv_create_flow_;
  return api == Api::ibv_reg_mr_iova_ || api == Api::ibv_reg_mr_iova2_ ? Api::ibv_reg_mr_ : api;
}

}  // namespace rdmasan::shim
