#include "analysis/ledger/connections.hpp"

#include <utility>

namespace rdmasan {
namespace {

// A connection's teardown code is best found through its QP. MRs often go elsewhere.
int release_stack_priority(Resource resource) {
  switch (resource) {
    case Resource::qp: return 4;
    case Resource::cq:
    case Resource::cq_share: return 3;
    case Resource::cm_id: return 2;
    case Resource::unknown: return 0;
    default: return 1;
  }
}

}  // namespace

void Connections::add(Object& object, const LiveParents& parents) {
  if (object.resource == Resource::cm_id) {
    connections_.try_emplace(object.id);
    move(object, object.id);
    if (object.device != DeviceId::none) tenancy_of(object).newest = object.id;
  } else if (object.resource == Resource::qp) {
    add_qp(object, parents);
  } else if (!object.has(trait::per_device)) {
    ObjectId connection{};
    for (const Object* parent : parents) {
      if (parent == nullptr || parent->connection == ObjectId::none) continue;
      if (connection == ObjectId::none || parent->resource == Resource::qp) connection = parent->connection;
    }
    // Nothing is known of the order in which older objects were made.
    if (connection == ObjectId::none && !object.has(trait::preexisting))
      connection = tenancy_of(object).newest;
    move(object, connection);
  }
  tenancy_of(object);
  count(object, 1);
}

void Connections::add_qp(Object& qp, const LiveParents& parents) {
  for (const Object* parent : parents) {
    if (parent != nullptr && parent->resource == Resource::cm_id) move(qp, parent->connection);
  }
  const bool only_connection = tenancy_of(qp).connections <= 1;
  for (Object* parent : parents) {
    if (parent == nullptr || parent->resource == Resource::cm_id) continue;
    const Connection* before = of(*parent);
    if (before != nullptr && !before->cm_id_alive && parent->used_by_qp && only_connection) {
      parent->kept_for_reuse = true;
    }
    parent->shared |= parent->used_by_qp && parent->connection != qp.connection;
    parent->used_by_qp = true;
    if (parent->owner == NameId::none) parent->owner = qp.owner;  // a pool share of built-in code
    // What was made before any connection is not a connection's to release.
    if (before != nullptr || parent->has(trait::preexisting)) move(*parent, qp.connection);
  }
}

void Connections::bind(Object& cm_id, DeviceId device) {
  count(cm_id, -1);
  cm_id.device = device;
  count(cm_id, 1);
  if (cm_id.cm_state != CmState::listening) tenancy_of(cm_id).newest = cm_id.id;
}

void Connections::change_state(Object& cm_id, CmState state, Time now) {
  if (cm_id.resource != Resource::cm_id || cm_id.cm_state == state || cm_id.cm_state == CmState::listening)
    return;
  count(cm_id, -1);
  cm_id.cm_state = state;
  count(cm_id, 1);
  if (const auto entry = connections_.find(cm_id.connection); entry != connections_.end()) {
    entry->second.disconnected = state == CmState::disconnected ? std::optional(now) : std::nullopt;
  }
  Tenancy& tenancy = tenancy_of(cm_id);
  if (state == CmState::listening && tenancy.newest == cm_id.id) tenancy.newest = ObjectId::none;
}

void Connections::remove(Object& object, StackId stack, Time now) {
  count(object, -1);
  Tenancy& tenancy = tenancy_of(object);
  tenancy.last_release = now;
  if (object.resource == Resource::qp) tenancy.last_qp_release = stack;
  if (tenancy.newest == object.id) tenancy.newest = ObjectId::none;
  const auto entry = connections_.find(object.connection);
  if (entry == connections_.end()) return;
  Connection& connection = entry->second;
  connection.last_release = now;
  ++connection.released[static_cast<std::size_t>(object.resource)];
  if (object.id == object.connection) connection.cm_id_alive = false;
  if (stack != StackId::none &&
      release_stack_priority(object.resource) > release_stack_priority(connection.release_stack_of)) {
    connection.release_stack = stack;
    connection.release_stack_of = object.resource;
  }
  move(object, ObjectId::none);
}

const Connection* Connections::of(const Object& object) const {
  const auto entry = connections_.find(object.connection);
  return entry == connections_.end() ? nullptr : &entry->second;
}

const Tenancy& Connections::tenancy(const Object& object) const {
  static const Tenancy none;
  const auto entry = tenancies_.find({object.owner, object.device});
  return entry == tenancies_.end() ? none : entry->second;
}

bool Connections::knows_owner(NameId owner) const {
  const auto first = tenancies_.lower_bound({owner, DeviceId::none});
  return first != tenancies_.end() && first->first.first == owner;
}

void Connections::count(const Object& object, int step) {
  const bool is_connection = object.resource == Resource::cm_id
                                 ? object.cm_state != CmState::listening
                                 : object.resource == Resource::qp && object.connection == ObjectId::none;
  if (!is_connection) return;
  Tenancy& tenancy = tenancy_of(object);
  tenancy.connections += step;
  if (object.cm_state == CmState::disconnected) tenancy.awaiting_release += step;
}

void Connections::move(Object& object, ObjectId connection) {
  const auto to = connections_.find(connection);
  const auto kind = static_cast<std::size_t>(object.resource);
  if (to != connections_.end()) {
    ++to->second.members;
    ++to->second.live[kind];
  }
  const ObjectId before =
      std::exchange(object.connection, to != connections_.end() ? connection : ObjectId::none);
  const auto from = connections_.find(before);
  if (from == connections_.end()) return;
  --from->second.live[kind];
  if (--from->second.members == 0) connections_.erase(from);
}

}  // namespace rdmasan
