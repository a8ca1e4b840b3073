#include "analysis/ledger/connections.hpp"

#include <utility>

namespace rdmasan {
namespace {

// The stack that releases a connection's QP shows its teardown code best. MRs are often released elsewhere.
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

void add_round(std::vector<Rounds::End>& ends) {
  constexpr std::size_t max_ends = 4096;
  ends.push_back({.ordinal = ends.empty() ? 1 : ends.back().ordinal + 1});
  if (ends.size() < max_ends) return;
  for (std::size_t i = 0; i < max_ends / 4; ++i) ends[i] = ends[2 * i];
  ends.erase(ends.begin() + max_ends / 4, ends.begin() + max_ends / 2);
}

}  // namespace

ObjectId Connections::likeliest_connection(const Object& object, ThreadId thread) {
  if (const auto last = last_cm_ids_.find(thread); last != last_cm_ids_.end()) {
    const Object& cm_id = *last->second;
    const Connection* connection = of(cm_id);
    if (connection != nullptr && connection->live[static_cast<std::size_t>(Resource::qp)] == 0 &&
        cm_id.cm_state == CmState::idle && cm_id.owner == object.owner && cm_id.device == object.device)
      return cm_id.id;
  }
  return mutable_owner(object).newest;
}

void Connections::add(Object& object, const LiveParents& parents, ThreadId thread) {
  if (object.resource == Resource::cm_id) {
    connections_[object.id].maker = thread;
    if (thread != 0) last_cm_ids_[thread] = &object;
    move(object, object.id);
    if (object.device != DeviceId::none) mutable_owner(object).newest = object.id;
  } else if (object.resource == Resource::qp) {
    add_qp(object, parents);
    Rounds& rounds = rounds_[object.owner];
    rounds.is_open = true;
    ++rounds.live_qps;
  } else if (!object.has(trait::per_device)) {
    ObjectId connection{};
    for (const Object* parent : parents) {
      if (parent == nullptr || parent->connection == ObjectId::none) continue;
      if (connection == ObjectId::none || parent->resource == Resource::qp) connection = parent->connection;
    }
    // The order in which objects were made before the session is unknown, so they join no connection here.
    if (connection == ObjectId::none && !object.has(trait::preexisting))
      connection = likeliest_connection(object, thread);
    move(object, connection);
  }
  mutable_owner(object);
  count(object, 1);
}

void Connections::add_qp(Object& qp, const LiveParents& parents) {
  for (const Object* parent : parents) {
    if (parent != nullptr && parent->resource == Resource::cm_id) move(qp, parent->connection);
  }
  const bool only_connection = mutable_owner(qp).connections <= 1;
  for (Object* parent : parents) {
    if (parent == nullptr || parent->resource == Resource::cm_id) continue;
    const Connection* before = of(*parent);
    if (before != nullptr && !before->cm_id_alive && parent->used_by_qp && only_connection) {
      parent->kept_for_reuse = true;
    }
    parent->shared |= parent->used_by_qp && parent->connection != qp.connection;
    parent->used_by_qp = true;
    if (parent->owner == NameId::none) parent->owner = qp.owner;  // a pool share of built-in code
    // A parent that was made before any connection stays outside them, since no connection must release it.
    if (before != nullptr || parent->has(trait::preexisting)) move(*parent, qp.connection);
  }
}

void Connections::bind(Object& cm_id, DeviceId device) {
  count(cm_id, -1);
  cm_id.device = device;
  count(cm_id, 1);
  if (cm_id.cm_state != CmState::listening) mutable_owner(cm_id).newest = cm_id.id;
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
  OwnerOnDevice& owner = mutable_owner(cm_id);
  if (state == CmState::listening && owner.newest == cm_id.id) owner.newest = ObjectId::none;
}

void Connections::remove(Object& object, StackId stack, Time now) {
  count(object, -1);
  OwnerOnDevice& owner = mutable_owner(object);
  owner.last_release = now;
  if (object.resource == Resource::qp) {
    owner.last_qp_release = stack;
    Rounds& rounds = rounds_[object.owner];
    if (std::exchange(rounds.is_open, false) || rounds.ends.empty()) add_round(rounds.ends);
    rounds.ends.back().time = now;
    --rounds.live_qps;
  }
  if (owner.newest == object.id) owner.newest = ObjectId::none;
  const auto entry = connections_.find(object.connection);
  if (entry == connections_.end()) return;
  Connection& connection = entry->second;
  connection.last_release = now;
  ++connection.released[static_cast<std::size_t>(object.resource)];
  if (object.id == object.connection) {
    connection.cm_id_alive = false;
    const auto last = last_cm_ids_.find(connection.maker);
    if (last != last_cm_ids_.end() && last->second == &object) last_cm_ids_.erase(last);
  }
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

const OwnerOnDevice& Connections::owner_on_device(const Object& object) const {
  static const OwnerOnDevice none;
  const auto entry = owners_.find({object.owner, object.device});
  return entry == owners_.end() ? none : entry->second;
}

const Rounds& Connections::rounds_of(NameId owner) const {
  static const Rounds none;
  const auto entry = rounds_.find(owner);
  return entry == rounds_.end() ? none : entry->second;
}

bool Connections::knows_owner(NameId owner) const {
  const auto first = owners_.lower_bound({owner, DeviceId::none});
  return first != owners_.end() && first->first.first == owner;
}

void Connections::count(const Object& object, int step) {
  const bool is_connection = object.resource == Resource::cm_id
                                 ? object.cm_state != CmState::listening
                                 : object.resource == Resource::qp && object.connection == ObjectId::none;
  if (!is_connection) return;
  OwnerOnDevice& owner = mutable_owner(object);
  owner.connections += step;
  if (object.cm_state == CmState::disconnected) owner.awaiting_release += step;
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
