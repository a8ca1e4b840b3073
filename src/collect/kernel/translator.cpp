#include "collect/kernel/translator.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "model/kernel_names.hpp"

namespace rdmasan::kernel {
namespace {

std::optional<Call> teardown_call(scope_kind kind) {
  switch (kind) {
    case SCOPE_DESTROY:
    case SCOPE_FREE_CQ: return Call::destroy;
    case SCOPE_DISCONNECT: return Call::disconnect;
    case SCOPE_DRAIN: return Call::drain;
    case SCOPE_UNLOAD: return Call::unload_module;
    case SCOPE_REMOVE_DEVICE: return Call::remove_device;
    default: return std::nullopt;
  }
}

}  // namespace

void Translator::translate(const record& next) {
  switch (static_cast<record_type>(next.type)) {
    case RECORD_STACK: return on_stack(whole<stack_record>(next));
    case RECORD_DEVICE: return registry_.describe_device(whole<device_record>(next));
    case RECORD_DEVICE_FREED:
      out_.emit(DeviceFreed{registry_.device(next.device), stack_of(next).id});
      references_.device_removed(next.device);
      return registry_.forget_device(next.device);
    case RECORD_MODULE_FOUND:
    case RECORD_MODULE_LOADED:
    case RECORD_MODULE_FREED: return on_module(whole<module_record>(next));
    case RECORD_REGISTERED:
    case RECORD_REFERENCE_TAKEN: return on_tie(next);
    case RECORD_UNREGISTERED: return registrations_.remove(next, stack_of(next).id);
    case RECORD_REFERENCE_PUT: return references_.put(next);
    case RECORD_POSTED_TO_DEAD: return emit_if_dead(next);
    case RECORD_CREATED: return on_created(whole<created_record>(next));
    case RECORD_UNLISTED: return on_unlisted(next);
    case RECORD_ENTERED: return on_entered(next);
    case RECORD_RETURNED: return on_returned(next);
    case RECORD_SHARE_TAKEN: return on_share_taken(next);
    case RECORD_SHARE_RETURNED: return on_share_returned(next);
    case RECORD_LISTENING: return change_state(next, CmState::listening);
    case RECORD_ESTABLISHED: return change_state(next, CmState::established);
    case RECORD_DISCONNECTED: return change_state(next, CmState::disconnected);
    case RECORD_QUEUE:
    case RECORD_QUEUE_FAILED: return;
    case RECORD_RW_REINIT:
    case RECORD_RW_ORPHANED: return on_rw_context(whole<rw_record>(next));
  }
}

void Translator::announce_open_calls() {
  for (auto& [thread, scopes] : scopes_) {
    for (Scope& scope : scopes) {
      const auto call = teardown_call(scope.kind);
      if (!call || std::exchange(scope.announced, true)) continue;
      out_.emit(
          CallEntered{thread, *call, scope.object, scope.device, scope.module, scope.stack, scope.since});
    }
  }
}

void Translator::on_stack(const stack_record& defined) {
  const std::vector<std::string_view> printed(defined.frames, defined.frames + defined.head.value);
  const std::vector<KernelFrame> frames = without_tracing(printed);
  const auto caller = std::ranges::find_if(frames, [](auto& f) { return f.module != "ib_core"; });
  const Stack resolved = symbols_.resolve(frames);
  stacks_[defined.head.stack] = {out_.stack(resolved),
                                 caller == frames.end() ? NameId::none : out_.name(caller->module),
                                 allocating_driver(resolved) != nullptr};
}

void Translator::on_module(const module_record& module) {
  const NameId name = out_.name(module.name);
  if (module.head.type != RECORD_MODULE_FREED) {
    modules_.add(module, name);
    if (module.head.type == RECORD_MODULE_FOUND) return;
    symbols_.module_loaded(module.name);
    return out_.emit(ModuleLoaded{name});
  }
  modules_.remove(module, name, out_.now());
  ModuleUnloaded event{name};
  if (const RdmaModule* unloaded = modules_.find(module.head.value)) {
    for (const extent& part : {module.code, module.constants, module.variables})
      event.ranges.push_back({part.start, part.size});
    module_memory_.module_unloaded();
    if (unloaded->is_preexisting) {
      out_.emit(Unchecked{"the memory, registrations and references that {} had before the watch began",
                          false, module.name});
    }
  }
  out_.emit(std::move(event));
}

// A registration or a reference ties a module to the RDMA core.
void Translator::on_tie(const record& head) {
  const RdmaModule* module = modules_.find(head.value);
  if (module == nullptr) return;
  const Created object{.resource = Resource{head.subject.kind},
                       .device = registry_.device(head.device),
                       .stack = stack_of(head).id,
                       .declared_owner = module->name};
  head.type == RECORD_REGISTERED ? registrations_.add(head, object) : references_.taken(head, object);
}

void Translator::emit_if_dead(const record& head) {
  const Graveyard::Tenant* tenant = graveyard_.at(head.subject.address);
  if (tenant == nullptr || !tenant->is_dead || tenant->resource != Resource{head.subject.kind}) return;
  // Inside a destroy, the core releases objects that no probe has seen it make, such as a PD's own MR.
  if (head.subject.listed != 0 || innermost(head.thread, SCOPE_DESTROY) != nullptr) return;
  out_.emit(HandleMisused{.misuse = Misuse::destroyed,
                          .object = tenant->object,
                          .resource = tenant->resource,
                          .stack = stack_of(head).id,
                          .created = tenant->created,
                          .destroyed = tenant->destroyed,
                          .is_kernel_post = head.type == RECORD_POSTED_TO_DEAD});
}

// Returns true if the object is tracked already. It is then a cm_id that is being bound to its device, or an
// object that the first netlink dump has listed.
bool Translator::merge_with_existing(const record& head) {
  const ObjectId preexisting = registry_.claim_preexisting(head.subject, head.device);
  const ObjectId known = registry_.at(head.subject.address);
  if (Resource{head.subject.kind} == Resource::cm_id && head.subject.listed != 0 && known != ObjectId::none) {
    // If netlink and the probes both saw this cm_id as the watch began, drop netlink's copy.
    if (preexisting != ObjectId::none) out_.emit(Released{preexisting});
    out_.emit(Bound{known, registry_.device(head.device), head.subject.number});
    return true;
  }
  // The address is in use again, so the object that had it was freed, although no probe saw that.
  if (known != ObjectId::none) release(head.subject.address, known, StackId::none, head.thread);
  if (preexisting != ObjectId::none) registry_.remember(head.subject.address, preexisting);
  return preexisting != ObjectId::none;
}

void Translator::on_created(const created_record& created) {
  const record& head = created.head;
  if (merge_with_existing(head)) return;
  Created event{.object = out_.new_object(),
                .resource = Resource{head.subject.kind},
                .device = registry_.device(head.device),
                .stack = stack_of(head).id,
                .declared_owner = out_.name(created.owner),
                .task = out_.name(created.task),
                .number = head.subject.number,
                .thread = head.thread};
  if (head.subject.listed != 0) event.traits |= trait::listed;
  if (created.of_process != 0) event.traits |= trait::of_process;
  if (innermost(head.thread, SCOPE_ADD_CLIENT) != nullptr) event.traits |= trait::per_device;

  auto* end = event.parents.begin();
  const auto add_parent = [&](ObjectId parent) {
    const bool is_new = parent != ObjectId::none && std::find(event.parents.begin(), end, parent) == end;
    if (is_new && end != event.parents.end()) *end++ = parent;
  };
  for (const object_ref& parent : created.parents) add_parent(registry_.find(parent, head.device));
  if (event.resource == Resource::qp) {
    if (const Scope* scope = innermost(head.thread, SCOPE_CREATE_QP)) add_parent(scope->object);
    add_parent(shares_.attach(event.object, registry_.at(created.parents[1].address), head.thread));
  } else if (const Scope* pool = innermost(head.thread, SCOPE_FILL_MR_POOL);
             pool != nullptr && event.resource == Resource::mr) {
    add_parent(pool->object);
  }
  registry_.remember(head.subject.address, event.object);
  graveyard_.created(head.subject.address, event);
  driver_memory_.created(event, created.creation);
  out_.emit(event);
}

void Translator::on_unlisted(const record& head) {
  const ObjectId object = subject_of(head);
  StackId stack{};
  for (const scope_kind kind : {SCOPE_DESTROY, SCOPE_FREE_CQ}) {
    Scope* scope = innermost(head.thread, kind);
    if (scope == nullptr || scope->address != head.subject.address) continue;
    // The driver can still block or refuse, so the object is released only when the destroy call succeeds.
    if (kind == SCOPE_DESTROY) return;
    scope->released = true;
    stack = scope->stack;
  }
  release(head.subject.address, object, stack, head.thread);
}

void Translator::on_entered(const record& head) {
  const auto kind = static_cast<scope_kind>(head.scope);
  if (kind == SCOPE_DISCONNECT) change_state(head, CmState::disconnected);
  const ObjectId object = subject_of(head);
  if (object == ObjectId::none && (kind == SCOPE_DESTROY || kind == SCOPE_FREE_CQ)) emit_if_dead(head);
  // From now on, the address may be given to a new object before the destroy is seen to return.
  if (kind == SCOPE_DESTROY) registry_.forget(head.subject.address, object);
  scopes_of(head.thread)
      .push_back({kind, kind == SCOPE_REMOVE_DEVICE ? head.device : head.subject.address, object,
                  registry_.device(head.device), stack_of(head).id, out_.now(),
                  kind == SCOPE_UNLOAD ? out_.name(whole<module_record>(head).name) : NameId::none});
}

void Translator::on_returned(const record& head) {
  const auto entry = scopes_.find(head.thread);
  if (entry == scopes_.end() || entry->second.back().kind != head.scope) return;  // entered before the watch
  const Scope scope = entry->second.back();
  entry->second.pop_back();
  if (entry->second.empty()) spare_scopes_ = scopes_.extract(entry);

  if (scope.kind == SCOPE_REMOVE_DEVICE) references_.device_removed(scope.address);
  if (scope.announced) out_.emit(CallReturned{head.thread});
  if (scope.object == ObjectId::none) return;
  if (scope.kind == SCOPE_FREE_CQ && !scope.released)
    out_.emit(DestroyRefused{scope.object, scope.stack, EBUSY});
  if (scope.kind != SCOPE_DESTROY) return;
  if (head.value == 0) return release(scope.address, scope.object, scope.stack, head.thread);
  registry_.remember(scope.address, scope.object);
  out_.emit(DestroyRefused{scope.object, stack_of(head).id, static_cast<std::int32_t>(std::abs(head.value))});
}

void Translator::on_share_taken(const record& head) {
  const KnownStack stack = stack_of(head);
  Created event{.object = out_.new_object(),
                .resource = Resource::cq_share,
                .device = registry_.device(head.device),
                .stack = stack.id,
                .number = static_cast<std::uint32_t>(head.value),
                .parents = {subject_of(head)}};
  if (innermost(head.thread, SCOPE_ADD_CLIENT) != nullptr) event.traits |= trait::per_device;
  shares_.taken(event.object, {event.parents[0], event.number, head.thread, stack.caller});
  out_.emit(event);
}

void Translator::on_share_returned(const record& head) {
  const KnownStack stack = stack_of(head);
  const ObjectId share =
      shares_.returned({subject_of(head), static_cast<std::uint32_t>(head.value), head.thread, stack.caller});
  if (share != ObjectId::none) out_.emit(Released{share, stack.id});
}

void Translator::on_rw_context(const rw_record& context) {
  const record& head = context.head;
  const auto bytes = static_cast<std::uint64_t>(head.value);
  const DeviceId device = registry_.device(head.device);
  if (head.type == RECORD_RW_REINIT) {
    return out_.emit(
        Reinitialised{subject_of(head), device, stack(head.stack), stack(context.second_stack), bytes});
  }
  // An rw context enters the ledger only when it has outlived its QP.
  out_.emit(Created{.object = out_.new_object(),
                    .resource = Resource::rw_ctx,
                    .device = device,
                    .stack = stack(head.stack),
                    .bytes = bytes,
                    .parents = {dying_or_live(head)}});
}

ObjectId Translator::dying_or_live(const record& head) {
  const Scope* scope = innermost(head.thread, SCOPE_DESTROY);
  return scope != nullptr && scope->address == head.subject.address ? scope->object : subject_of(head);
}

void Translator::emit_final_counts(const queue_record& destroyed, MissedPolls missed) {
  const QueueCounted counts = emit_counts(dying_or_live(destroyed.head), destroyed.queue, missed);
  const Graveyard::Tenant* qp = graveyard_.at(destroyed.head.subject.address);
  if (qp != nullptr && counts.outstanding_receives() > 0)
    module_memory_.add(
        {destroyed.queue.last_receive_id, qp->created, counts.outstanding_receives(), out_.now()});
}

QueueCounted Translator::emit_counts(ObjectId qp, const queue& counted, MissedPolls missed) {
  if (qp == ObjectId::none) return {};
  const auto has = [&](queue_flag flag) { return (counted.flags & flag) != 0; };
  if (!has(QUEUE_COUNTED)) {
    // The MAD layer's QPs are created with the device and are not judged anyway.
    if (!has(QUEUE_OF_MAD_LAYER))
      out_.emit(Unchecked{"the work requests of QPs that were made before their driver had its probes"});
    return {};
  }
  const auto failed = std::chrono::duration_cast<Time>(std::chrono::nanoseconds(counted.failed_ns) - origin_);
  const QueueCounted counts{
      .qp = qp,
      .sends = {counted.sends.posted, counted.sends.completed, counted.sends.flushed},
      .receives = {counted.receives.posted, counted.receives.completed, counted.receives.flushed},
      .signaled = counted.signaled,
      .has_srq = has(QUEUE_HAS_SRQ),
      .self_polled = has(QUEUE_SELF_POLLED),
      .sends_drained = has(QUEUE_SENDS_DRAINED),
      .receives_drained = has(QUEUE_RECEIVES_DRAINED),
      // The kernel never skips a kprobe on a poll in process context.
      .sends_exact = missed.sends_ns < counted.created_ns || has(QUEUE_SENDS_POLLED_DIRECTLY),
      .receives_exact = missed.receives_ns < counted.created_ns,
      .flushes_exact = missed.receives_ns < counted.failed_ns,
      .in_error = counted.failed_ns != 0,
      .failed = std::max(Time(), failed),
      .awaits_last_send = counted.awaited_send != 0,
      .shares_receive_cq = has(QUEUE_RECEIVE_CQ_SHARED)};
  out_.emit(counts);
  return counts;
}

std::vector<ThreadId> Translator::threads_blocked_since(Time before) const {
  std::vector<ThreadId> threads;
  for (const auto& [thread, scopes] : scopes_) {
    const auto is_blocked = [&](const Scope& scope) { return scope.announced && scope.since <= before; };
    if (std::ranges::any_of(scopes, is_blocked)) threads.push_back(thread);
  }
  return threads;
}

void Translator::change_state(const record& head, CmState state) {
  if (const ObjectId cm_id = subject_of(head); cm_id != ObjectId::none)
    out_.emit(CmStateChanged{cm_id, state});
}

void Translator::release(std::uint64_t address, ObjectId object, StackId stack, ThreadId thread) {
  if (object == ObjectId::none) return;
  registry_.forget(address, object);
  graveyard_.released(address, object, stack);
  shares_.qp_destroyed(object, thread);
  driver_memory_.released(object, out_.now());
  out_.emit(Released{object, stack});
}

std::vector<Translator::Scope>& Translator::scopes_of(ThreadId thread) {
  if (spare_scopes_.empty()) return scopes_[thread];
  spare_scopes_.key() = thread;
  auto inserted = scopes_.insert(std::move(spare_scopes_));
  spare_scopes_ = std::move(inserted.node);
  return inserted.position->second;
}

Translator::Scope* Translator::innermost(ThreadId thread, scope_kind kind) {
  const auto entry = scopes_.find(thread);
  if (entry == scopes_.end()) return nullptr;
  const auto scope =
      std::find_if(entry->second.rbegin(), entry->second.rend(), [&](auto& s) { return s.kind == kind; });
  return scope == entry->second.rend() ? nullptr : &*scope;
}

}  // namespace rdmasan::kernel
