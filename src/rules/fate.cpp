#include "rules/fate.hpp"

#include <algorithm>

#include "model/rdma_core.hpp"

namespace rdmasan {
namespace {

bool rightly_stays(const Object& object, const Ledger& ledger) {
  return object.has(trait::per_device) || object.cm_state == CmState::listening ||
         is_core_module(ledger.names().text(object.owner)) ||
         (object.owner != NameId::none && object.owner == ledger.device(object.device).driver);
}

bool worker_is_busy_for(const Object& object, const Ledger& ledger) {
  const std::string& owner = ledger.names().text(object.owner);
  // Built-in code does not show its module, so there any work item may be the owner's.
  const Stack& created = ledger.names().stack(object.stack);
  const auto frame = owner_frame(created, owner);
  const std::string& module = frame ? created[*frame].module : owner;
  return std::any_of(
      ledger.busy_workers().begin(), ledger.busy_workers().end(), [&](const TaskSample& worker) {
        const Stack& stack = ledger.names().stack(worker.stack);
        return std::any_of(stack.begin(), stack.end(), [&](const Frame& f) { return f.module == module; });
      });
}

bool release_is_pending(const Object& object, const Ledger& ledger) {
  const Tenancy& tenancy = ledger.connections().tenancy(object);
  const Time now = ledger.session().settled.value_or(ledger.now());
  return tenancy.awaiting_release > 0 || now - tenancy.last_release < quiet_period ||
         !ledger.open_calls().empty() || worker_is_busy_for(object, ledger);
}

// What the object's connection says, before any doubt is cast on it.
Fate fate_by_connection(const Object& object, const Ledger& ledger) {
  const Connection* connection = ledger.connections().of(object);
  if (connection == nullptr) return Fate::unproven;
  if (connection->cm_id_alive) return connection->disconnected ? Fate::release_pending : Fate::in_use;
  if (object.resource == Resource::qp || ledger.parent(object, Resource::qp) != nullptr)
    return Fate::outlived_cm_id;
  if (ledger.connections().tenancy(object).connections > 0) return Fate::in_use;
  // Owners keep pools of MRs and the like on a PD that outlasts their connections, as RDS does.
  const Object* pd = ledger.parent(object, Resource::pd);
  const bool may_be_pooled = pd != nullptr && (pd->connection == ObjectId::none || pd->kept_for_reuse);
  return object.kept_for_reuse || may_be_pooled ? Fate::unproven : Fate::outlived_connections;
}

}  // namespace

Fate fate_of(const Object& object, const Ledger& ledger) {
  // The kernel releases a process's objects when it closes the device.
  if (ledger.session().start.space != Space::kernel || object.has(trait::of_process)) return Fate::not_judged;
  if (ledger.refusals().contains(object.id)) return Fate::not_judged;
  if (ledger.lost_events_between(object.created, ledger.now())) return Fate::not_judged;
  if (object.resource == Resource::rw_ctx) {
    // It is told of only as its QP goes, so any earlier loss may have been its destroy.
    return ledger.observed().lost_events > 0 || ledger.parent(object, Resource::qp) != nullptr
               ? Fate::not_judged
               : Fate::outlived_qp;
  }
  if (ledger.device(object.device).freed) return Fate::outlived_device;
  if (ledger.owner_unloaded(object)) return Fate::outlived_module;
  if (object.has(trait::preexisting) || rightly_stays(object, ledger)) return Fate::not_judged;

  const Fate fate = fate_by_connection(object, ledger);
  if (fate != Fate::outlived_cm_id && fate != Fate::outlived_connections) return fate;
  // An earlier loss may hide a connection that is still up.
  if (ledger.observed().lost_events > 0) return Fate::unproven;
  return release_is_pending(object, ledger) ? Fate::release_pending : fate;
}

bool is_leak(Fate fate, const Ledger& ledger) {
  if (fate == Fate::outlived_device || fate == Fate::outlived_module || fate == Fate::outlived_qp)
    return true;
  return ledger.session().settled && (fate == Fate::outlived_cm_id || fate == Fate::outlived_connections);
}

Wait wait_needed(const Ledger& ledger) {
  if (!ledger.open_calls().empty()) return Wait::as_long_as_allowed;
  for (const SurvivingMemory& memory : ledger.driver_memory().sites) {
    const bool is_young = ledger.driver_memory().taken - memory.last_release < deferred_free_grace;
    if (is_young && allocating_driver(ledger.names().stack(memory.stack)) != nullptr)
      return Wait::as_long_as_allowed;
  }
  Wait wait = Wait::no_longer;
  for (const auto& [id, object] : ledger.objects()) {
    switch (fate_of(object, ledger)) {
      case Fate::not_judged: break;
      case Fate::outlived_cm_id:
      case Fate::outlived_connections:
      case Fate::release_pending: return Wait::as_long_as_allowed;
      default: wait = Wait::until_quiet;
    }
  }
  return ledger.refusals().empty() ? wait : Wait::until_quiet;
}

}  // namespace rdmasan
