#pragma once

#include "model/event.hpp"

namespace rdmasan {

// One live RDMA resource. A ledger may hold millions, so rare facts are kept elsewhere.
struct Object {
  ObjectId id{};
  Parents parents{};      // some may be gone
  ObjectId connection{};  // the cm_id, perhaps gone, of the connection that it was made for
  Time created{};
  ObjectId context{};
  std::uint64_t bytes = 0;
  DeviceId device{};
  StackId stack{};
  NameId owner{};
  NameId task{};
  ProcessId process{};
  std::uint32_t number = 0;
  std::uint16_t traits = 0;
  Resource resource{};
  CmState cm_state{};
  bool used_by_qp = false;
  bool shared = false;          // the QPs of several connections have used it
  bool kept_for_reuse = false;  // it sat through a time without connections, then served another

  bool has(std::uint16_t trait) const { return (traits & trait) != 0; }
};

}  // namespace rdmasan
