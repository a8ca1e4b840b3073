#pragma once

#include <unordered_map>
#include <vector>

#include "collect/kernel/driver_memory.hpp"
#include "collect/kernel/graveyard.hpp"
#include "collect/kernel/module_memory.hpp"
#include "collect/kernel/pool_shares.hpp"
#include "collect/kernel/references.hpp"
#include "collect/kernel/registrations.hpp"
#include "collect/kernel/registry.hpp"
#include "symbols/kernel_symbols.hpp"

namespace rdmasan::kernel {

// Each longer record begins with a struct record, its head.
template <class Whole>
const Whole& whole(const record& head) {
  return reinterpret_cast<const Whole&>(head);
}

// When a kprobe may last have been missed on a poll of a QP's two CQs.
struct MissedPolls {
  std::uint64_t sends_ns = 0;
  std::uint64_t receives_ns = 0;
};

// Turns the probes' records into events.
class Translator {
 public:
  // `origin` is the session's start on the kernel's clock.
  Translator(Emitter& out, Registry& registry, KernelSymbols& symbols, std::chrono::nanoseconds origin = {})
      : out_(out), registry_(registry), symbols_(symbols), origin_(origin) {}

  void translate(const record& next);
  // Emits the teardown calls that have not returned yet.
  void announce_open_calls();
  // For use after records were lost, when entries and returns no longer pair up.
  void forget_open_calls() { scopes_.clear(); }

  // The threads that have been in a teardown call since `before`.
  std::vector<ThreadId> threads_blocked_since(Time before) const;
  StackId stack(std::uint64_t key) const { return value_at(stacks_, key).id; }
  bool is_drivers_allocation(std::uint64_t key) const { return value_at(stacks_, key).is_drivers_allocation; }
  DriverMemory& driver_memory() { return driver_memory_; }
  ModuleMemory& module_memory() { return module_memory_; }
  References& references() { return references_; }
  // Returns the counts that it has emitted, or empty ones if the QP's work was not counted.
  QueueCounted emit_counts(ObjectId qp, const queue& counted, MissedPolls missed);
  // This takes the place of `translate` for a RECORD_QUEUE.
  void emit_final_counts(const queue_record& destroyed, MissedPolls missed);

 private:
  struct KnownStack {
    StackId id{};
    NameId caller{};  // the module of the innermost frame outside ib_core
    bool is_drivers_allocation = false;
  };

  // A call that a thread has entered and not yet returned from.
  struct Scope {
    scope_kind kind;
    std::uint64_t address;
    ObjectId object;
    DeviceId device;
    StackId stack;
    Time since;
    NameId module{};
    bool released = false;
    bool announced = false;
  };

  void on_stack(const stack_record& defined);
  void on_module(const module_record& module);
  void on_tie(const record& head);
  void emit_if_dead(const record& head);
  void on_created(const created_record& created);
  bool merge_with_existing(const record& head);
  void on_unlisted(const record& head);
  void on_entered(const record& head);
  void on_returned(const record& head);
  void on_share_taken(const record& head);
  void on_share_returned(const record& head);
  void on_rw_context(const rw_record& context);
  // Unlike subject_of, this also finds an object whose destroy call the thread has entered.
  ObjectId dying_or_live(const record& head);
  void change_state(const record& head, CmState state);
  void release(std::uint64_t address, ObjectId object, StackId stack, ThreadId thread);

  KnownStack stack_of(const record& head) const { return value_at(stacks_, head.stack); }
  ObjectId subject_of(const record& head) { return registry_.find(head.subject, head.device); }
  std::vector<Scope>& scopes_of(ThreadId thread);
  Scope* innermost(ThreadId thread, scope_kind kind);

  Emitter& out_;
  Registry& registry_;
  KernelSymbols& symbols_;
  std::chrono::nanoseconds origin_;
  PoolShares shares_;
  DriverMemory driver_memory_;
  LoadedModules modules_;
  ModuleMemory module_memory_{modules_};
  Registrations registrations_{out_};
  References references_{out_};
  Graveyard graveyard_;
  std::unordered_map<std::uint64_t, KnownStack> stacks_;
  std::unordered_map<ThreadId, std::vector<Scope>> scopes_;
  decltype(scopes_)::node_type spare_scopes_;  // spares each destroy of an MR two allocations
};

}  // namespace rdmasan::kernel
