#include "analysis/support/fate.hpp"

#include <algorithm>

#include "analysis/support/module_blocks.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan {
namespace {

bool is_meant_to_stay(const Object& object, const Ledger& ledger) {
  return object.has(trait::per_device) || object.cm_state == CmState::listening ||
         is_core_module(ledger.owner_name(object)) ||
         (object.owner != NameId::none && object.owner == ledger.device(object.device).driver);
}

// Returns "rpcrdma" for __rpcrdma_ep_put.
std::string_view prefix_of(std::string_view function) {
  function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  return function.substr(0, function.find('_'));
}

std::string_view folder_of(std::string_view file) { return file.substr(0, file.rfind('/')); }

bool worker_is_busy_for(const Object& object, const Ledger& ledger) {
  const std::string& owner = ledger.owner_name(object);
  const Stack& created = ledger.stack(object.stack);
  const auto place = owner_frame(created, owner);
  const Frame maker = place ? created[*place] : Frame{.module = owner};
  const auto is_owners = [&](const Frame& frame) {
    if (frame.module != maker.module) return false;
    // Built-in code has no module, so its source folder or the prefix of its names stands in for one.
    return maker.module != kernel_image || prefix_of(frame.function) == prefix_of(maker.function) ||
           prefix_of(frame.function) == prefix_of(owner) ||
           (!maker.file.empty() && folder_of(frame.file) == folder_of(maker.file));
  };
  return std::ranges::any_of(ledger.busy_workers(), [&](const TaskSample& worker) {
    const Stack& stack = ledger.stack(worker.stack);
    return std::ranges::any_of(stack, is_owners);
  });
}

bool release_is_pending(const Object& object, const Ledger& ledger) {
  const OwnerOnDevice& owner = ledger.connections().owner_on_device(object);
  const Time now = ledger.session().settled.value_or(ledger.now());
  return owner.awaiting_release > 0 || now - owner.last_release < quiet_period ||
         is_behind_teardown(object, Time(), ledger) || worker_is_busy_for(object, ledger);
}

// Judges the object by its connection alone, without allowing for lost events or pending releases.
Fate fate_by_connection(const Object& object, const Ledger& ledger) {
  const Connection* connection = ledger.connections().of(object);
  if (connection == nullptr) return Fate::unproven;
  if (connection->cm_id_alive) return connection->disconnected ? Fate::release_pending : Fate::in_use;
  if (object.resource == Resource::qp || ledger.parent(object, Resource::qp) != nullptr)
    return Fate::outlived_cm_id;
  if (ledger.connections().owner_on_device(object).connections > 0) return Fate::in_use;
  // Owners keep pools of MRs and the like on a PD that outlasts their connections, as RDS does.
  const Object* pd = ledger.parent(object, Resource::pd);
  const bool may_be_pooled = pd != nullptr && (pd->connection == ObjectId::none || pd->kept_for_reuse);
  return object.kept_for_reuse || may_be_pooled ? Fate::unproven : Fate::outlived_connections;
}

}  // namespace

bool may_wait_for(const Object& object, const CallEntered& call, const Ledger& ledger) {
  if (call.call == Call::remove_device) return object.device == call.device;
  if (call.call == Call::unload_module) {
    const NameId module = ledger.names().own(call.module);
    return object.owner == module || ledger.device(object.device).driver == module;
  }
  // If rdmasan never saw the call's object, only the call's stack shows who owns it.
  const Object* subject = ledger.find(call.object);
  const DeviceId device = subject != nullptr ? subject->device : call.device;
  const Stack& stack = ledger.stack(call.stack);
  const bool is_owners = (subject != nullptr && subject->owner == object.owner) ||
                         std::ranges::any_of(stack, [&](const Frame& frame) {
                           return frame.module == ledger.owner_name(object);
                         });
  return is_owners &&
         (device == object.device || device == DeviceId::none || object.device == DeviceId::none);
}

std::vector<const Object*> references_awaited(const CallEntered& call, const Ledger& ledger) {
  // The removal waits for references only after every client has let go, and in no function but its own.
  const bool is_waiting = call.call == Call::remove_device &&
                          std::ranges::any_of(ledger.busy_workers(), [&](const TaskSample& task) {
                            const Stack& stack = ledger.stack(task.stack);
                            const auto caller = std::ranges::find_if(
                                stack, [](const Frame& f) { return f.module != kernel_image && !f.inlined; });
                            return task.thread == call.thread && caller != stack.end() &&
                                   is_named(caller->function, "disable_device");
                          });
  if (!is_waiting) return {};
  return ledger.objects_where([&](const Object& object) {
    return object.resource == Resource::device && object.device == call.device;
  });
}

bool is_behind_teardown(const Object& object, Time blocked_for, const Ledger& ledger) {
  return ledger.has_open_call([&](const CallEntered& call) {
    return ledger.now() - call.since >= blocked_for && may_wait_for(object, call, ledger);
  });
}

Fate fate_of(const Object& object, const Ledger& ledger) {
  // The kernel releases a process's objects when it closes the device.
  if (object.domain() != Domain::kernel) return Fate::not_judged;
  if (ledger.refusals().contains(object.id) || !is_made_by_verb(object.resource)) return Fate::not_judged;
  if (object.resource == Resource::rw_ctx) {
    // An rw context is emitted only when its QP is destroyed, so any earlier loss may hide its destroy.
    return ledger.lost_events_between({}, object.created) || ledger.parent(object, Resource::qp) != nullptr
               ? Fate::not_judged
               : Fate::outlived_qp;
  }
  if (ledger.may_have_lost_release(object)) return Fate::not_judged;
  if (ledger.device(object.device).freed) return Fate::outlived_device;
  if (ledger.owner_unloaded(object)) return Fate::outlived_module;
  if (object.has(trait::preexisting) || is_meant_to_stay(object, ledger)) return Fate::not_judged;

  const Fate fate = fate_by_connection(object, ledger);
  if (fate != Fate::outlived_cm_id && fate != Fate::outlived_connections) return fate;
  // An earlier loss may hide a connection that is still up.
  if (fate == Fate::outlived_connections && ledger.lost_events_between({}, object.created))
    return Fate::unproven;
  return release_is_pending(object, ledger) ? Fate::release_pending : fate;
}

bool is_leak(Fate fate, const Ledger& ledger) {
  if (fate == Fate::outlived_device || fate == Fate::outlived_module || fate == Fate::outlived_qp)
    return true;
  return ledger.session().settled && (fate == Fate::outlived_cm_id || fate == Fate::outlived_connections);
}

bool driver_may_still_free(const Ledger& ledger) {
  const MemorySnapshot& snapshot = ledger.driver_memory();
  return std::ranges::any_of(snapshot.sites, [&](const SurvivingMemory& memory) {
    return snapshot.taken - memory.last_release < deferred_free_grace &&
           allocating_driver(ledger.stack(memory.stack)) != nullptr;
  });
}

Wait wait_needed(const Ledger& ledger) {
  if (!ledger.open_calls().empty() || driver_may_still_free(ledger) || module_may_still_free(ledger))
    return Wait::as_long_as_allowed;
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
