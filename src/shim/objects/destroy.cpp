#include "shim/datapath/queues.hpp"
#include "shim/objects/devx.hpp"
#include "shim/objects/lifecycle.hpp"
#include "shim/objects/quarantine.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {
namespace {

void add_unacked_events(const Handle& handle, Word address, EnteredRecord& record) {
  const bool has_main_events = handle.events[0].unacked.load(relaxed) != 0;
  const EventCount& count = handle.events[has_main_events ? 0 : 1];
  record.unacked = count.unacked.load(relaxed);
  record.event_stack = count.stack.load(relaxed);
  record.event_kind =
      handle.resource == Resource::cq && has_main_events ? EventKind::completion : EventKind::async;
  if (handle.resource != Resource::cm_id) return;
  record.event_kind = EventKind::cm;
  // A synchronous id acknowledges its last event itself. Too many acks do not block the destroy of an id.
  const rdma_cm_event* kept = as<rdma_cm_id>(address)->event;
  if (kept != nullptr && kept->event != RDMA_CM_EVENT_CONNECT_REQUEST) --record.unacked;
  if (record.unacked < 0) record.unacked = 0;
}

int error_of(const Invocation& call, Word result) {
  const int code = call.row().action == Action::drop ? 0 : static_cast<int>(result);
  return code == -1 ? errno : code < 0 ? -code : code;
}

}  // namespace

Word tear_down(const Invocation& call) {
  const Word address = call.arguments[0];
  const bool destroys = call.row().action != Action::wait;
  Handle* handle = call.subject;
  if (handle == nullptr || handle->state.load(relaxed) != State::live) {
    if (!destroys) return call.forward();
    // A second destroy must not free the block that the first one left in quarantine.
    const Handle* dead = find_handle(address, subject_kind(call));
    const Quarantine again(dead != nullptr && dead->quarantined != nullptr ? address : 0);
    return call.forward();
  }

  const std::uint64_t id = handle->id;
  EnteredRecord entered{.object = id, .stack = current_stack(call.api)};
  entered.head.api = call.api;
  if (call.api != Api::rdma_disconnect_) add_unacked_events(*handle, address, entered);
  if (destroys) {
    handle->destroyed_stack.store(entered.stack, relaxed);
    handle->destroyer.store(::pthread_self(), relaxed);
    handle->state.store(State::destroying, std::memory_order_release);
    before_destroy(*handle, entered.stack);
  }
  send(entered);

  const Quarantine quarantine(destroys ? address : 0);
  const Word result = call.forward();
  const KeepErrno keep;
  const int error = error_of(call, result);
  if (destroys && error == 0 && handle->id == id) {
    after_destroy(*handle);
    forget_number(*handle);
  }
  send(ReturnedRecord{.error = error});
  if (destroys && error == 0) quarantine_handle(*handle, id, quarantine.block());
  if (destroys && error != 0) handle->state.store(State::live, std::memory_order_release);
  // Closing a device orphans whatever is left on it.
  if (call.api == Api::ibv_close_device_) pause_for_judgement(entered.stack);
  return result;
}

}  // namespace rdmasan::shim
