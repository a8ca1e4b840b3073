#pragma once

#include <unordered_map>
#include <vector>

#include "kernel/pool_shares.hpp"
#include "kernel/registry.hpp"
#include "symbols/kernel_symbols.hpp"

namespace rdmasan::kernel {

// Turns the probes' records into events.
class Translator {
 public:
  Translator(Emitter& out, Registry& registry, KernelSymbols& symbols)
      : out_(out), registry_(registry), symbols_(symbols) {}

  void translate(const record& next);
  // Tells of the teardown calls that have not returned yet.
  void announce_open_calls();
  // After a loss, entries and returns no longer pair up.
  void forget_open_calls() { scopes_.clear(); }

 private:
  struct KnownStack {
    StackId id{};
    NameId caller{};  // the first module outside ib_core
  };

  struct Scope {
    scope_kind kind;
    std::uint64_t address;
    ObjectId object;
    DeviceId device;
    StackId stack;
    Time since;
    bool released = false;
    bool announced = false;
  };

  void on_stack(const stack_record& defined);
  void on_created(const created_record& created);
  bool on_known_birth(const record& head);
  void on_unlisted(const record& head);
  void on_entered(const record& head);
  void on_returned(const record& head);
  void on_share_taken(const record& head);
  void on_share_returned(const record& head);
  void change_state(const record& head, CmState state);
  void release(std::uint64_t address, ObjectId object, StackId stack, ThreadId thread);

  KnownStack stack_of(const record& head) const;
  ObjectId subject_of(const record& head) { return registry_.find(head.subject, head.device); }
  Scope* innermost(ThreadId thread, scope_kind kind);

  Emitter& out_;
  Registry& registry_;
  KernelSymbols& symbols_;
  PoolShares shares_;
  std::unordered_map<std::uint64_t, KnownStack> stacks_;
  std::unordered_map<ThreadId, std::vector<Scope>> scopes_;
};

}  // namespace rdmasan::kernel
