#include "model/verb_failures.hpp"

#include <array>
#include <cerrno>

#include "base/ascii.hpp"

namespace rdmasan {
namespace {

struct VerbFailure {
  std::string_view verbs;
  int error;
  std::string_view causes;
};

constexpr std::string_view no_route =
    "the peer's GID cannot be reached from this one: check the GID index at both ends, and that the two "
    "ports share a subnet or have a route";
constexpr std::string_view routing = "ibv_modify_qp ibv_create_ah";
constexpr std::string_view qp_makers =
    "ibv_create_qp* rdma_create_qp* mlx5dv_create_qp efadv_create_qp* efadv_create_driver_qp";

constexpr auto verb_failures = std::to_array<VerbFailure>({
    {"ibv_reg_mr*", EFAULT,
     "the range must be mapped, and writable if the MR is; GPU memory needs nvidia_peermem or "
     "ibv_reg_dmabuf_mr"},
    {"ibv_reg_*", ENOMEM, "the machine may be short of memory, or the device of room for MRs"},
    {"ibv_reg_mr*", EINVAL,
     "the length is 0 or above the device's max_mr_size; or the access flags do not go together; or it is "
     "GPU "
     "memory that the driver cannot pin"},
    {qp_makers, ENOMEM,
     "the queues are too deep for their number of SGEs and inline bytes; or the device has no room for more "
     "QPs, as after a leak"},
    {qp_makers, EINVAL,
     "a depth, a number of SGEs or the inline size is above the device's limit, which `ibv_devinfo -v` "
     "shows; "
     "or the device lacks that type of QP"},
    {"ibv_create_cq* ibv_create_srq* ibv_alloc_pd ibv_create_ah ibv_open_device", ENOMEM,
     "the device has no room for more of these, as after a leak; or the machine is short of memory"},
    {"ibv_create_cq* ibv_create_srq*", EINVAL,
     "the size or the completion vector is above the device's limit, which `ibv_devinfo -v` shows"},
    {"ibv_create_ah", EINVAL,
     "the source GID's index is empty, or of another kind than the peer's GID; or a RoCE address has no GID"},
    {"ibv_modify_qp", EINVAL,
     "the GID index, port or MTU does not suit this port; or an attribute that the new state needs is "
     "missing"},
    {routing, ETIMEDOUT, no_route},
    {routing, ENETUNREACH, no_route},
    {routing, EHOSTUNREACH, no_route},
    {routing, ENODEV, no_route},
    {"ibv_dealloc_pd", EBUSY, "a QP, MR, SRQ or address handle on it had not been destroyed"},
    {"ibv_destroy_cq ibv_destroy_srq", EBUSY, "a QP that uses it had not been destroyed"},
    {"ibv_dereg_mr", EBUSY, "a memory window was still bound to it"},
    {"ibv_destroy_qp", EBUSY, "it was still attached to a multicast group"},
    {"ibv_destroy_comp_channel", EBUSY, "a CQ that uses it had not been destroyed"},
    {"ibv_post_*", ENOMEM, "the queue was full, because completions were not polled or sends not signaled"},
    {"ibv_post_*", EINVAL, "the QP is not ready for it, or the request has too many SGEs or inline bytes"},
    {"ibv_open_device", EPERM, "the container's device rules do not allow /dev/infiniband"},
    {"ibv_open_device", EACCES, "the user may not open the files in /dev/infiniband"},
    {"ibv_open_device", ENOENT, "the device has no file in /dev/infiniband, as in a container without it"},
    {"*", EREMOTEIO, "the adapter's firmware refused the command; its vendor can look up the syndrome"},
    {"*", EMFILE, "the process has run out of descriptors, which `ulimit -n` limits"},
    {"rdma_bind_addr rdma_listen", EADDRINUSE,
     "another cm_id has that port; `rdma resource show cm_id` says whose"},
    {"rdma_bind_addr", EADDRNOTAVAIL, "that address is not one of this machine's"},
    {"rdma_bind_addr rdma_resolve_addr", ENODEV,
     "no RDMA device has that address; `rdma link` lists their interfaces"},
    {"rdma_resolve_addr", ENETUNREACH, "there is no route to that address; `ip route get` shows the same"},
    {"rdma_connect", ECONNREFUSED, "nobody listens on that port, or the listener has rejected the request"},
    {"rdma_create_event_channel", ENODEV, "the machine has no RDMA device, or rdma_ucm is not loaded"},
});

// This table is indexed by enum ibv_wc_status.
constexpr auto statuses = std::to_array<CompletionStatus>({
    {"SUCCESS", ""},
    {"LOC_LEN_ERR", "the message is longer than the receive buffer, or than the port allows", true},
    {"LOC_QP_OP_ERR", "the request does not suit this QP"},
    {"LOC_EEC_OP_ERR", ""},
    {"LOC_PROT_ERR", "an SGE is not covered by its lkey"},
    {"WR_FLUSH_ERR", ""},
    {"MW_BIND_ERR", "the MR does not allow that window"},
    {"BAD_RESP_ERR", "the peer sent an unexpected response", true},
    {"LOC_ACCESS_ERR", "a write with immediate data hit a buffer without access"},
    {"REM_INV_REQ_ERR", "the peer's QP does not allow the operation, or its receive buffer is too small",
     true},
    {"REM_ACCESS_ERR", "the rkey, range or access is wrong at the peer", true},
    {"REM_OP_ERR", "the peer could not complete it; look at its own completions", true},
    {"RETRY_EXC_ERR", "the peer does not answer: it is gone, unreachable, or not yet ready to receive", true},
    {"RNR_RETRY_EXC_ERR", "the peer has no receive posted", true},
    {"LOC_RDD_VIOL_ERR", ""},
    {"REM_INV_RD_REQ_ERR", "", true},
    {"REM_ABORT_ERR", "the peer aborted the operation", true},
    {"INV_EECN_ERR", ""},
    {"INV_EEC_STATE_ERR", ""},
    {"FATAL_ERR", "the device has failed"},
    {"RESP_TIMEOUT_ERR", "", true},
    {"GENERAL_ERR", ""},
});

}  // namespace

std::string_view usual_causes(std::string_view verb, int error) {
  for (const VerbFailure& failure : verb_failures) {
    if (failure.error == error && fits_any(verb, failure.verbs)) return failure.causes;
  }
  return {};
}

bool may_lack_locked_memory(std::string_view verb, int error) {
  // The kernel pins the buffers of queues as it pins an MR, and answers EPERM if the limit is 0.
  const bool pins = fits_any(verb, qp_makers) ||
                    fits_any(verb, "ibv_reg_mr* ibv_create_cq* ibv_create_srq* mlx5dv_devx_umem_reg*");
  return pins && (error == 0 || error == ENOMEM || error == EPERM);
}

const CompletionStatus& completion_status(std::uint64_t code) {
  return code < statuses.size() ? statuses[code] : statuses.back();
}

}  // namespace rdmasan
