// The kinds of RDMA resource. This header is plain C, so that the BPF programs number the kinds as the rest
// of the program does. Traces store a kind's position, so add a row at the end. ResourceInfo in resource.hpp
// describes the columns.
#pragma once

// clang-format off
#define RDMASAN_RESOURCES(ROW) \
  ROW(unknown, "unknown resource", "object", "", "", 0) \
  ROW(other, "object", "object", "", "", 3) \
  ROW(context, "device context", "context", "", "ibv_close_device", 0) \
  ROW(pd, "protection domain", "PD", "ib_dealloc_pd", "ibv_dealloc_pd", 2) \
  ROW(cq, "completion queue", "CQ", "ib_free_cq or ib_destroy_cq", "ibv_destroy_cq", 3) \
  ROW(cq_share, "pool CQ share", "CQ share", "ib_cq_pool_put", "", 4) \
  ROW(qp, "queue pair", "QP", "ib_destroy_qp or rdma_destroy_qp", "ibv_destroy_qp or rdma_destroy_qp", 7) \
  ROW(mr, "memory region", "MR", "ib_dereg_mr", "ibv_dereg_mr", 5) \
  ROW(srq, "shared receive queue", "SRQ", "ib_destroy_srq", "ibv_destroy_srq", 5) \
  ROW(ah, "address handle", "AH", "rdma_destroy_ah", "ibv_destroy_ah", 5) \
  ROW(xrcd, "XRC domain", "XRCD", "ib_dealloc_xrcd_user", "ibv_close_xrcd", 2) \
  ROW(wq, "work queue", "WQ", "ib_destroy_wq_user", "ibv_destroy_wq", 5) \
  ROW(cm_id, "cm_id", "cm_id", "rdma_destroy_id", "rdma_destroy_id", 8) \
  ROW(comp_channel, "completion channel", "completion channel", "", "ibv_destroy_comp_channel", 1) \
  ROW(event_channel, "CM event channel", "event channel", "", "rdma_destroy_event_channel", 1) \
  ROW(mw, "memory window", "MW", "", "ibv_dealloc_mw", 6) \
  ROW(flow, "flow", "flow", "", "ibv_destroy_flow", 6) \
  ROW(flow_action, "flow action", "flow action", "", "ibv_destroy_flow_action", 3) \
  ROW(rwq_ind_table, "indirection table", "indirection table", "", "ibv_destroy_rwq_ind_table", 6) \
  ROW(td, "thread domain", "thread domain", "", "ibv_dealloc_td", 1) \
  ROW(dm, "device memory block", "device memory block", "", "ibv_free_dm", 3) \
  ROW(counters, "counter set", "counter set", "", "ibv_destroy_counters", 3) \
  ROW(rw_ctx, "RDMA read/write context", "rw context", "rdma_rw_ctx_destroy", "", 6) \
  ROW(gid, "GID table entry", "GID", "rdma_put_gid_attr", "", 3) \
  ROW(device, "device", "device", "ib_device_put", "", 3) \
  ROW(event_handler, "event handler", "event handler", "ib_unregister_event_handler", "", 3) \
  ROW(client, "RDMA client", "client", "ib_unregister_client", "", 3) \
  ROW(mad_agent, "MAD agent", "MAD agent", "ib_unregister_mad_agent", "", 3) \
  ROW(ib_cm_id, "ib_cm id", "ib_cm id", "ib_destroy_cm_id", "", 3) \
  ROW(memory, "block of memory", "block", "", "", 3) \
  ROW(mkey, "memory key", "mkey", "", "mlx5dv_destroy_mkey", 5) \
  ROW(umem, "DEVX umem", "umem", "", "mlx5dv_devx_umem_dereg", 2) \
  ROW(uar, "user access region", "UAR", "", "mlx5dv_devx_free_uar", 2) \
  ROW(devx, "DEVX object", "DEVX object", "", "mlx5dv_devx_obj_destroy", 3) \
  ROW(steering, "steering object", "steering object", "", "the mlx5dv call that destroys it", 4) \
  ROW(dmah, "DMA handle", "DMA handle", "", "ibv_dealloc_dmah", 3) \
  ROW(buf, "provider buffer", "buffer", "", "ibv_free_buf", 3) \
  ROW(comp_cntr, "completion counter", "completion counter", "", "ibv_destroy_comp_cntr", 3)
// clang-format on
