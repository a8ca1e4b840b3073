#pragma once

#include <array>
#include <map>
#include <optional>
#include <unordered_map>

#include "analysis/ledger/object.hpp"

namespace rdmasan {

// A cm_id and what was made for it. It is remembered as long as any of that lives.
struct Connection {
  std::uint32_t members = 0;
  Tally live{};
  bool cm_id_alive = true;
  std::optional<Time> disconnected;
  Time last_release{};
  Tally released{};
  StackId release_stack{};  // of the release with the highest priority so far
  Resource release_stack_of{};
};

// One owner on one device.
struct Tenancy {
  std::uint32_t connections = 0;  // live cm_ids other than listeners, and QPs made without a cm_id
  std::uint32_t awaiting_release = 0;
  ObjectId newest{};
  Time last_release{};
  StackId last_qp_release{};
};

// Sorts objects into connections. The API links only a QP to its cm_id, so the rest is inferred: an object
// belongs to its owner's newest connection on that device until a QP shows otherwise.
class Connections {
 public:
  using LiveParents = std::array<Object*, std::tuple_size_v<Parents>>;  // with gaps

  void add(Object& object, const LiveParents& parents);
  void bind(Object& cm_id, DeviceId device);
  void change_state(Object& cm_id, CmState state, Time now);
  void remove(Object& object, StackId stack, Time now);

  const Connection* of(const Object& object) const;
  const Tenancy& tenancy(const Object& object) const;
  bool knows_owner(NameId owner) const;

 private:
  Tenancy& tenancy_of(const Object& object) { return tenancies_[{object.owner, object.device}]; }
  void count(const Object& object, int step);
  void add_qp(Object& qp, const LiveParents& parents);
  void move(Object& object, ObjectId connection);

  std::unordered_map<ObjectId, Connection> connections_;
  std::map<std::pair<NameId, DeviceId>, Tenancy> tenancies_;
};

}  // namespace rdmasan
