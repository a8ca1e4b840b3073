#pragma once

#include <array>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "analysis/ledger/object.hpp"

namespace rdmasan {

// A cm_id and the objects that were made for it. A connection is remembered while any of its members lives.
struct Connection {
  std::uint32_t members = 0;
  Tally live{};
  bool cm_id_alive = true;
  ThreadId maker = 0;  // the thread that made the cm_id
  std::optional<Time> disconnected;
  Time last_release{};
  Tally released{};
  StackId release_stack{};      // the release that shows the connection's teardown code best
  Resource release_stack_of{};  // the kind of object that `release_stack` released
};

// The connections and last releases of one owner on one device.
struct OwnerOnDevice {
  std::uint32_t connections = 0;       // live cm_ids other than listeners, and QPs made without a cm_id
  std::uint32_t awaiting_release = 0;  // cm_ids that are disconnected and not yet destroyed
  ObjectId newest{};                   // the cm_id of the newest connection
  Time last_release{};
  StackId last_qp_release{};
};

// A round is the life of the QPs that an owner makes together, such as those of one NVMe controller. The next
// begins when the owner makes a QP after it has destroyed one.
struct Rounds {
  struct End {
    Time time;  // when the round's last QP was destroyed
    std::uint64_t ordinal;
  };
  std::vector<End> ends;  // in a long session, the older ones are thinned out
  bool is_open = false;   // no QP has been destroyed since the last was made
  std::uint64_t live_qps = 0;
};

// Sorts objects into connections. The API links only a QP to its cm_id, so the rest is inferred until a QP
// shows otherwise: an object belongs to the connection that its thread is setting up, or else to its owner's
// newest on that device.
class Connections {
 public:
  using LiveParents = std::array<Object*, std::tuple_size_v<Parents>>;  // null for a parent that is gone

  void add(Object& object, const LiveParents& parents, ThreadId thread);
  void bind(Object& cm_id, DeviceId device);
  void change_state(Object& cm_id, CmState state, Time now);
  void remove(Object& object, StackId stack, Time now);

  const Connection* of(const Object& object) const;
  const OwnerOnDevice& owner_on_device(const Object& object) const;
  const Rounds& rounds_of(NameId owner) const;
  bool knows_owner(NameId owner) const;

 private:
  OwnerOnDevice& mutable_owner(const Object& object) { return owners_[{object.owner, object.device}]; }
  ObjectId likeliest_connection(const Object& object, ThreadId thread);
  void count(const Object& object, int step);
  void add_qp(Object& qp, const LiveParents& parents);
  void move(Object& object, ObjectId connection);

  std::unordered_map<ObjectId, Connection> connections_;
  std::map<std::pair<NameId, DeviceId>, OwnerOnDevice> owners_;
  std::map<NameId, Rounds> rounds_;
  std::unordered_map<ThreadId, const Object*>
      last_cm_ids_;  // the last that each thread has made, while it lives
};

}  // namespace rdmasan
