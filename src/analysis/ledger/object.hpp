#pragma once

#include "model/event.hpp"

namespace rdmasan {

// Who holds an object, which decides the rules that judge it.
enum class Domain : std::uint8_t {
  kernel,  // kernel code holds it
  uverbs,  // a process holds it, and `watch` saw it from the kernel's side
  user,    // a process holds it, and `run` saw it through the shim
};

// One live RDMA resource. A ledger may hold millions, so facts that few objects have are kept elsewhere.
struct Object {
  ObjectId id{};
  Parents parents{};      // the objects that it was made on, some of which may be gone
  ObjectId connection{};  // the cm_id of the connection that it was made for, which may be gone
  Time created{};
  ObjectId context{};
  std::uint64_t bytes = 0;
  DeviceId device{};
  StackId stack{};  // where it was created
  NameId owner{};   // the module that should release it
  NameId task{};
  ProcessId process{};
  std::uint32_t number = 0;  // its number in RDMA netlink, or a QP's qp_num
  std::uint16_t traits = 0;
  Resource resource{};
  CmState cm_state{};
  bool used_by_qp = false;
  bool shared = false;          // the QPs of several connections have used it
  bool kept_for_reuse = false;  // it outlived all of its owner's connections, and then served a new one
  bool is_unpinned = false;     // `bytes` are no pinned host memory, but a dma-buf or a device's memory
  bool is_devx = false;

  bool has(std::uint16_t trait) const { return (traits & trait) != 0; }
  std::uint64_t pinned_bytes() const { return is_unpinned ? 0 : bytes; }
  Domain domain() const {
    return process != ProcessId::none ? Domain::user
           : has(trait::of_process)   ? Domain::uverbs
                                      : Domain::kernel;
  }
};

}  // namespace rdmasan
