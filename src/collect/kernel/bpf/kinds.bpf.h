// All that the BPF side knows about each kind of resource: its layout, and the calls that create and
// destroy it. A new kind also needs its row in model/resource_table.h, and its calls in probe_table.cpp.
#pragma once

#include "creations.bpf.h"

// KIND(kind, type, ...) describes a `struct type` that has a field `device`. Add RESTRACK if it has a
// restrack entry `res`, and PARENTS if it points to objects that it depends on. libbpf ignores the suffix
// ___kind, and looks up only the fields that a row uses. A parent's field must be one of the pointers below.
#define KIND(kind, type, ...)                                                             \
  case RESOURCE_##kind: {                                                                 \
    const struct type##___kind {                                                          \
      void *device, *pd, *cq, *send_cq, *recv_cq, *srq;                                   \
      struct rdma_restrack_entry res;                                                     \
    } __attribute__((preserve_access_index))* object = 0;                                 \
    if (!bpf_core_type_exists(*object)) return (struct layout){};                         \
    return (struct layout){.device = bpf_core_field_offset(object->device), __VA_ARGS__}; \
  }
#define RESTRACK .restrack = bpf_core_field_offset(object->res)
#define PARENTS(...) .parents = {__VA_ARGS__}
#define PARENT(kind, field) \
  { RESOURCE_##kind, bpf_core_field_offset(object->field) }

static __always_inline struct layout layout_of(enum resource kind) {
  switch (kind) {
    KIND(context, ib_ucontext, RESTRACK)
    KIND(pd, ib_pd, RESTRACK)
    KIND(cq, ib_cq, RESTRACK)
    // The translator expects a QP's send CQ in second place.
    KIND(qp, ib_qp, RESTRACK,
         PARENTS(PARENT(pd, pd), PARENT(cq, send_cq), PARENT(cq, recv_cq), PARENT(srq, srq)))
    KIND(mr, ib_mr, RESTRACK, PARENTS(PARENT(pd, pd)))
    KIND(srq, ib_srq, RESTRACK, PARENTS(PARENT(pd, pd)))
    KIND(ah, ib_ah, PARENTS(PARENT(pd, pd)))
    KIND(xrcd, ib_xrcd)
    KIND(wq, ib_wq, PARENTS(PARENT(pd, pd), PARENT(cq, cq)))
    // An rdma_id_private begins with its rdma_cm_id, so one address serves for both.
    KIND(cm_id, rdma_cm_id, .restrack = bpf_core_field_offset(struct rdma_id_private, res))
    default: return (struct layout){};
  }
}

// Restrack is the RDMA core's own list of objects. The probe on rdma_restrack_add sees the creation of each
// kind that is named here, so those kinds need no CREATOR.
static __always_inline enum resource kind_of_type(enum rdma_restrack_type type) {
  switch (type) {
    case RDMA_RESTRACK_PD: return RESOURCE_pd;
    case RDMA_RESTRACK_CQ: return RESOURCE_cq;
    case RDMA_RESTRACK_QP: return RESOURCE_qp;
    case RDMA_RESTRACK_CM_ID: return RESOURCE_cm_id;
    case RDMA_RESTRACK_MR: return RESOURCE_mr;
    case RDMA_RESTRACK_CTX: return RESOURCE_context;
    case RDMA_RESTRACK_SRQ: return RESOURCE_srq;
    default: return RESOURCE_unknown;
  }
}

// An fexit program for a function that returns a new object. Further arguments set fields of struct birth.
#define CREATOR(function, kind, ...)                                                                  \
  FEXIT(function) {                                                                                   \
    const __u64 object = result(ctx);                                                                 \
    const __u64 creation = close_creation(kind);                                                      \
    if (is_error(object)) return 0;                                                                   \
    return send_created(object,                                                                       \
                        (struct birth){kind, current_stack(ctx), .creation = creation, __VA_ARGS__}); \
  }

CREATOR(_rdma_create_ah, RESOURCE_ah, .udata = argument(ctx, 3))
CREATOR(ib_alloc_xrcd_user, RESOURCE_xrcd, .udata = argument(ctx, 2))
CREATOR(ib_create_wq, RESOURCE_wq)
// A cm_id enters restrack only when it is bound to a device, and some never are.
CREATOR(__rdma_create_kernel_id, RESOURCE_cm_id)
CREATOR(rdma_create_user_id, RESOURCE_cm_id)

// Every cm_id is made here, but only a listener's child has its owner's name so early.
FEXIT(__rdma_create_id) {
  const __u64 object = result(ctx);
  const __u64 listener = argument(ctx, 5);
  if (is_error(object) || !listener) return 0;
  return send_created(object, (struct birth){RESOURCE_cm_id, current_stack(ctx), .listener = listener});
}

// An fentry and an fexit program for a function that destroys its first argument and returns 0 or an error.
// The object is identified on entry, because by the return its address may belong to a new object.
#define DESTROYER(function, kind, stack)                                        \
  FENTRY(function) { return send_entered(ctx, SCOPE_DESTROY, kind, (stack)); }  \
  FEXIT(function) {                                                             \
    const int error = (int)result(ctx);                                         \
    return send_returned(SCOPE_DESTROY, error, error ? current_stack(ctx) : 0); \
  }

// MRs and AHs are destroyed by the hundred, and their stacks say little about a connection. So only a second
// destroy is unwound.
static __always_inline __u64 stack_if_dead(void* ctx) {
  const int was_dead = unmark_dead(argument(ctx, 0));
  mark_dead(argument(ctx, 0));
  return was_dead ? current_stack(ctx) : 0;
}

DESTROYER(ib_dealloc_pd_user, RESOURCE_pd, current_stack(ctx))
DESTROYER(ib_destroy_cq_user, RESOURCE_cq, current_stack(ctx))
DESTROYER(ib_destroy_qp_user, RESOURCE_qp, current_stack(ctx))
DESTROYER(ib_destroy_srq_user, RESOURCE_srq, current_stack(ctx))
DESTROYER(ib_dealloc_xrcd_user, RESOURCE_xrcd, current_stack(ctx))
DESTROYER(ib_destroy_wq_user, RESOURCE_wq, current_stack(ctx))
DESTROYER(ib_dereg_mr_user, RESOURCE_mr, stack_if_dead(ctx))
DESTROYER(rdma_destroy_ah_user, RESOURCE_ah, stack_if_dead(ctx))
// A destroy function that returns void takes SCOPE in place of DESTROYER.
SCOPE(_destroy_id, SCOPE_DESTROY, RESOURCE_cm_id, current_stack(ctx))
SCOPE(ib_free_cq, SCOPE_FREE_CQ, RESOURCE_cq, current_stack(ctx))
