#include "shim/objects/checks.hpp"

#include <algorithm>

#include "shim/datapath/queues.hpp"
#include "shim/objects/contexts.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {
namespace {

std::atomic<bool> has_unknown_handles;
std::array<std::atomic<bool>, api_rows.size()> null_emitted;

// These kinds are only file descriptors, of which a forked child has its own copies.
bool is_descriptor(Resource resource) {
  return resource == Resource::context || resource == Resource::comp_channel ||
         resource == Resource::event_channel;
}

void emit_misuse(Misuse misuse, Handle* handle, Resource resource, Api api) {
  std::atomic<bool>& emitted =
      handle != nullptr ? handle->misuse_emitted : null_emitted[static_cast<std::size_t>(api)];
  if (emitted.exchange(true, relaxed)) return;
  MisusedRecord record{
      .misuse = misuse, .stack = current_stack(api), .destroyed_stack = last_destroyed_stack(resource)};
  record.head.resource = resource;
  record.head.api = api;
  if (handle != nullptr) {
    record.object = handle->id;
    record.created_stack = handle->created_stack;
    record.destroyed_stack = handle->destroyed_stack.load(relaxed);
  }
  send(record);
  pause_for_judgement(record.stack);
}

// A destroy waits for its object's events, so a thread that holds an event may use the object meanwhile.
bool may_overlap_its_destroy(const Handle& handle, Api api) {
  const auto is_owed = [](const EventCount& count) { return count.unacked.load(relaxed) != 0; };
  return handle.destroyer.load(relaxed) == ::pthread_self() || is_descriptor(handle.resource) ||
         handle.resource == Resource::cm_id || row_of(api).action == Action::event ||
         std::ranges::any_of(handle.events, is_owed);
}

// If a destroyed object's memory was not quarantined, a call that the shim does not wrap may have made
// another object there. A live object begins with its context, whereas free() overwrites that word.
bool may_be_another_object(const Handle& dead, Word address) {
  if (dead.quarantined != nullptr) return false;
  return has_unknown_handles.load(relaxed) || dead.is_opaque ||
         (!is_descriptor(dead.resource) && dead.resource != Resource::cm_id &&
          find_handle(word(context_of(address, dead.resource)), Resource::context) != nullptr);
}

}  // namespace

Handle* diagnose_handle(Word address, Resource resource, Api api) {
  if (address == 0) {
    emit_misuse(Misuse::null, nullptr, resource, api);
    return nullptr;
  }
  Handle* handle = find_handle(address, resource);
  const State state = handle != nullptr ? handle->state.load(std::memory_order_acquire) : State::destroyed;
  if (handle == nullptr || (state == State::destroyed && may_be_another_object(*handle, address))) {
    if (!has_unknown_handles.load(relaxed)) has_unknown_handles.store(true, relaxed);
    if (resource == Resource::mr || resource == Resource::pd) has_unseen_keys.store(true, relaxed);
    emit_gap(Gap::unknown_handle, resource);
    return nullptr;
  }
  if (state == State::destroyed) {
    emit_misuse(Misuse::destroyed, handle, resource, api);
    return nullptr;
  }
  if (handle->process != process_id.load(relaxed)) {
    const bool only_closes = is_descriptor(resource) || api == Api::mlx5dv_devx_destroy_event_channel_ ||
                             api == Api::mlx5dv_devx_destroy_cmd_comp_;
    if (!only_closes) emit_misuse(Misuse::inherited, handle, resource, api);
    return nullptr;
  }
  if (state == State::live || may_overlap_its_destroy(*handle, api)) return handle;
  emit_misuse(Misuse::being_destroyed, handle, resource, api);
  return nullptr;
}

}  // namespace rdmasan::shim
