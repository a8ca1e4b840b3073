#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "analysis/ledger/connections.hpp"
#include "analysis/ledger/names.hpp"
#include "analysis/ledger/object.hpp"
#include "analysis/ledger/process.hpp"
#include "model/report.hpp"

namespace rdmasan {

struct Device {
  NameId name{};
  NameId driver{};
  std::uint32_t completion_vectors = 0;
  std::optional<Time> freed;
  StackId freed_stack{};
};

// The last failed destroy of an object that is still alive.
struct Refusal {
  Time time{};
  StackId stack{};
  int error = 0;
  // A retry must not cost a search for the object's children. So these two say how the live ones differ from
  // those of that time.
  std::vector<Object> released_since;
  std::set<ObjectId> made_since;
};

struct Session {
  SessionStarted start;
  std::optional<CommandEnded> command_end;
  std::optional<Time> command_ended;
  std::optional<Time> settled;
  std::optional<SessionEnd> end;
};

// The graph of live objects, and the state of the session around it. The ledger records and never judges. It
// ignores events about objects that it does not know, whose creation it has missed.
class Ledger {
 public:
  void apply(const Event& event);

  Time now() const { return now_; }
  WallTime wall_time_of(Time time) const {
    return WallTime(Time(session_.start.wall_clock % (std::int64_t{1} << 56))) + time;
  }
  Time last_change() const { return last_change_; }
  const Session& session() const { return session_; }
  const Observed& observed() const { return observed_; }
  const Names& names() const { return names_; }
  const Connections& connections() const { return connections_; }
  const Stack& stack(StackId id) const { return names_.stack(id); }
  const std::string& owner_name(const Object& object) const { return names_.text(object.owner); }
  const std::string& device_name(DeviceId id) const { return names_.text(device(id).name); }

  const std::unordered_map<ObjectId, Object>& objects() const { return objects_; }
  const Object* find(ObjectId id) const;
  const Object* parent(const Object& object, Resource resource) const;
  // Returns the live objects that match, in no order.
  std::vector<const Object*> objects_where(const auto& matches) const {
    std::vector<const Object*> found;
    for (const auto& [id, object] : objects_) {
      if (matches(object)) found.push_back(&object);
    }
    return found;
  }
  // Returns the objects that were made on this one, oldest first. It looks at every live object.
  std::vector<const Object*> children(ObjectId id) const;
  const std::map<ObjectId, Refusal>& refusals() const { return refusals_; }
  // Returns the children that each refused object had when it was refused, some of which may have gone since.
  // It looks at every live object.
  std::map<ObjectId, std::vector<const Object*>> holders_of_refused() const;
  const std::unordered_map<ThreadId, std::vector<CallEntered>>& open_calls() const { return open_calls_; }
  // Looks at every teardown call that a thread is inside, and not only at the innermost ones.
  bool has_open_call(const auto& matches) const {
    return std::ranges::any_of(
        open_calls_, [&](const auto& of_thread) { return std::ranges::any_of(of_thread.second, matches); });
  }
  std::set<ObjectId> objects_in_teardown() const;
  const std::vector<TaskSample>& busy_workers() const { return busy_workers_; }

  const std::map<ObjectId, QueueCounted>& queues() const { return queues_; }
  const QueueCounted* queue(ObjectId qp) const;
  // Returns null unless the QP is connected.
  const Route* route(ObjectId qp) const;
  Route route_in(const QpConnected& event) const;
  const MemorySnapshot& driver_memory() const { return driver_memory_; }
  const ModuleMemorySnapshot& module_memory() const { return module_memory_; }
  const std::deque<UnloadedModule>& unloaded_modules() const { return unloaded_modules_; }
  bool has_used_rdma(NameId module) const;
  bool is_driver(std::string_view module) const;
  bool is_driver_of(std::string_view module, const std::vector<std::string>& device_names) const;

  const std::map<ProcessId, Process>& processes() const { return processes_; }
  const Process* process(ProcessId id) const;
  const ProcessEnded* process_end(ProcessId id) const;
  // Returns when the process ended. For a running process, and for the kernel, it returns the present time.
  Time ran_until(ProcessId id) const;
  const Teardown& teardown(const Object& object) const;
  // Returns null unless the context was closed while it still had objects.
  const ClosedContext* closed_context(ObjectId context) const;

  const Device& device(DeviceId id) const;
  // Returns when the owner's module was unloaded, if that happened after the object was created.
  std::optional<Time> owner_unloaded(const Object& object) const;
  // Returns the last moment at which the object could have been released: the end of its process, device or
  // module, or the end of settling. If none of those has come, it returns the present time.
  Time last_chance(const Object& object) const;
  // Returns the history of the site that made the object, or null if that site has seen no release.
  const SiteHistory* site_history(const Object& object) const;

  // Returns whether an event of that process may have been lost in that time. `none` stands for the kernel.
  bool lost_events_between(Time from, Time to, ProcessId process = ProcessId::none) const;
  bool may_have_lost_release(const Object& object) const {
    if (losses_.empty()) return false;
    // An object that netlink has listed after a loss may have been in the middle of its release.
    const bool is_adopted = object.has(trait::preexisting) && object.domain() != Domain::user;
    return lost_events_between(is_adopted ? Time() : object.created, last_chance(object), object.process);
  }

 private:
  struct Loss {
    Time since{};
    Time until{};
    std::vector<ProcessId> processes;
  };

  void on(const SessionStarted& event);
  void on(const CommandEnded& event);
  void on(const Settled&) { session_.settled = now_; }
  void on(const TrialBegan&) { session_ = {.start = session_.start}; }
  void on(const SessionEnded& event) { session_.end = event.how; }
  void on(const NameDefined& event) { names_.define(event); }
  void on(const StackDefined& event) { names_.define(event); }
  void on(const DeviceDescribed& event);
  void on(const DeviceFreed& event);
  void on(const ModuleUnloaded& event);
  void on(const Created& event);
  void on(const Bound& event);
  void on(const CmStateChanged& event);
  void on(const Released& event);
  void on(const DestroyRefused& event);
  void on(const CallEntered& event);
  void on(const QpConnected& event);
  void on(const CallReturned& event);
  void on(const WorkersSampled& event) { busy_workers_ = event.workers; }
  void on(const Lost& event);
  void on(const ProcessStarted& event);
  void on(const ProcessEnded& event);
  void on(const QueueCounted& event);
  void on(const MemorySnapshot& event);
  void on(const ModuleMemorySnapshot& event);
  void on(const auto&) {}

  SiteHistory& note_release(SiteHistories& sites, const Object& object, StackId stack);
  NameId task_of(const Created& event) const;
  bool has_left_nothing(const Process& process, const ProcessEnded& end) const;
  void for_each_refusal_of_parent(const Object& object, const auto& visit);
  void count_in_process(const Object& object);
  void release_in_process(const Object& object, StackId stack);
  Object* find_mutable(ObjectId id) { return const_cast<Object*>(find(id)); }

  Time now_{};
  Time last_change_{};
  std::optional<Time> piece_began_;  // if the events begin with a later piece of a trace
  Session session_;
  Observed observed_;
  Names names_;
  Connections connections_;
  std::unordered_map<ObjectId, Object> objects_;
  std::map<ObjectId, Refusal> refusals_;
  std::map<DeviceId, Device> devices_;
  std::map<ObjectId, QueueCounted> queues_;
  std::unordered_map<ObjectId, Route> routes_;
  MemorySnapshot driver_memory_;
  ModuleMemorySnapshot module_memory_;
  std::deque<UnloadedModule> unloaded_modules_;
  std::map<ProcessId, Process> processes_;
  std::unordered_map<ObjectId, std::uint64_t> context_sizes_;
  std::map<ObjectId, ClosedContext> closed_contexts_;
  std::map<NameId, std::vector<Time>> unloads_;
  std::unordered_map<ThreadId, std::vector<CallEntered>> open_calls_;
  std::vector<TaskSample> busy_workers_;
  SiteHistories kernel_sites_;
  std::vector<Loss> losses_;
};

}  // namespace rdmasan
