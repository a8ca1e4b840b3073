#include "analysis/ledger/ledger.hpp"

#include <algorithm>

#include "analysis/ledger/ownership.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan {

void Ledger::apply(const Event& event) {
  now_ = event.time;
  std::visit([this](const auto& what) { on(what); }, event.what);
}

const Object* Ledger::find(ObjectId id) const {
  if (id == ObjectId::none) return nullptr;
  const auto entry = objects_.find(id);
  return entry == objects_.end() ? nullptr : &entry->second;
}

const Object* Ledger::parent(const Object& object, Resource resource) const {
  for (const ObjectId id : object.parents) {
    if (const Object* found = find(id); found != nullptr && found->resource == resource) return found;
  }
  return nullptr;
}

std::vector<const Object*> Ledger::children(ObjectId id) const {
  std::vector<const Object*> found = objects_where([&](const Object& object) {
    return std::find(object.parents.begin(), object.parents.end(), id) != object.parents.end();
  });
  std::ranges::sort(found, [](const Object* a, const Object* b) { return a->id < b->id; });
  return found;
}

std::map<ObjectId, std::vector<const Object*>> Ledger::holders_of_refused() const {
  std::map<ObjectId, std::vector<const Object*>> holders;
  if (refusals_.empty()) return holders;
  for (const auto& [id, refusal] : refusals_) {
    std::vector<const Object*>& gone = holders[id];
    for (const Object& child : refusal.released_since) gone.push_back(&child);
  }
  for (const auto& [id, object] : objects_) {
    for (const ObjectId parent : object.parents) {
      const auto refusal = parent == ObjectId::none ? refusals_.end() : refusals_.find(parent);
      if (refusal == refusals_.end() || refusal->second.made_since.contains(id)) continue;
      std::vector<const Object*>& children = holders[parent];
      if (children.empty() || children.back() != &object) children.push_back(&object);
    }
  }
  return holders;
}

// A QP may have one CQ among its parents twice.
void Ledger::for_each_refusal_of_parent(const Object& object, const auto& visit) {
  if (refusals_.empty()) return;
  for (const auto* parent = object.parents.begin(); parent != object.parents.end(); ++parent) {
    const auto refusal = refusals_.find(*parent);
    if (refusal != refusals_.end() && std::find(object.parents.begin(), parent, *parent) == parent)
      visit(refusal->second);
  }
}

std::set<ObjectId> Ledger::objects_in_teardown() const {
  std::set<ObjectId> found;
  for (const auto& [thread, calls] : open_calls_) {
    for (const CallEntered& call : calls) found.insert(call.object);
  }
  return found;
}

const QueueCounted* Ledger::queue(ObjectId qp) const {
  const auto entry = queues_.find(qp);
  return entry == queues_.end() ? nullptr : &entry->second;
}

Route Ledger::route_in(const QpConnected& event) const {
  const Object* qp = find(event.qp);
  return {names_.text_from_event(event.address), qp != nullptr ? qp->number : 0,
          names_.text_from_event(event.peer_address), event.peer_number};
}

const Route* Ledger::route(ObjectId qp) const {
  const auto entry = routes_.find(qp);
  return entry == routes_.end() ? nullptr : &entry->second;
}

bool Ledger::has_used_rdma(NameId module) const {
  return connections_.knows_owner(module) ||
         std::ranges::any_of(devices_, [&](const auto& entry) { return entry.second.driver == module; });
}

bool Ledger::is_driver(std::string_view module) const {
  return std::ranges::any_of(devices_,
                             [&](const auto& entry) { return names_.text(entry.second.driver) == module; });
}

bool Ledger::is_driver_of(std::string_view module, const std::vector<std::string>& device_names) const {
  return std::ranges::any_of(devices_, [&](const auto& entry) {
    return names_.text(entry.second.driver) == module &&
           std::count(device_names.begin(), device_names.end(), names_.text(entry.second.name)) > 0;
  });
}

const Device& Ledger::device(DeviceId id) const {
  static const Device none;
  const auto entry = devices_.find(id);
  return entry == devices_.end() ? none : entry->second;
}

std::optional<Time> Ledger::owner_unloaded(const Object& object) const {
  if (object.has(trait::preexisting) && object.domain() == Domain::kernel &&
      owner_name(object) == lost_module)
    return object.created;
  const auto entry = unloads_.find(object.owner);
  if (entry == unloads_.end() || object.domain() == Domain::uverbs) return std::nullopt;
  const auto unload = std::upper_bound(entry->second.begin(), entry->second.end(), object.created);
  return unload == entry->second.end() ? std::nullopt : std::optional(*unload);
}

Time Ledger::last_chance(const Object& object) const {
  if (const ClosedContext* closed = closed_context(object.context)) return closed->time;
  if (process(object.process) != nullptr) return ran_until(object.process);
  const auto freed = device(object.device).freed;
  const auto unloaded = owner_unloaded(object);
  return freed || unloaded ? std::min(freed.value_or(now_), unloaded.value_or(now_))
                           : session_.settled.value_or(now_);
}

const SiteHistory* Ledger::site_history(const Object& object) const {
  const Process* owner = process(object.process);
  const SiteHistories& sites = owner != nullptr ? owner->sites : kernel_sites_;
  const auto entry = sites.find(names_.site(object.stack));
  return entry == sites.end() || entry->second.released == 0 || object.stack == StackId::none
             ? nullptr
             : &entry->second;
}

SiteHistory& Ledger::note_release(SiteHistories& sites, const Object& object, StackId stack) {
  SiteHistory& site = sites[names_.site(object.stack)];
  ++site.released;
  if (stack != StackId::none) site.release_stack = stack;
  return site;
}

bool Ledger::lost_events_between(Time from, Time to, ProcessId process) const {
  return std::ranges::any_of(losses_, [&](const Loss& loss) {
    return loss.since <= to && from <= loss.until && is_among(process, loss.processes);
  });
}

void Ledger::on(const SessionStarted& event) {
  session_.start = event;
  if (event.earlier_pieces > 0) piece_began_ = now_;
}

// Memory is judged by how many objects and connections have come and gone since it was allocated, which a
// later piece of a trace does not show.
void Ledger::on(const MemorySnapshot& event) {
  if (!piece_began_) driver_memory_ = event;
}

void Ledger::on(const ModuleMemorySnapshot& event) {
  module_memory_ = event;
  std::erase_if(module_memory_.sites, [&](const ModuleBlocks& site) {
    return piece_began_ && site.first <= *piece_began_ && !site.outlived_module;
  });
}

void Ledger::on(const CommandEnded& event) {
  session_.command_end = event;
  session_.command_ended = now_;
}

void Ledger::on(const DeviceDescribed& event) {
  Device& device = devices_[event.device];
  if (event.name != NameId::none) device.name = names_.own(event.name);
  if (event.driver != NameId::none) device.driver = names_.own(event.driver);
  device.completion_vectors = std::max(device.completion_vectors, event.completion_vectors);
}

void Ledger::on(const DeviceFreed& event) {
  if (event.device == DeviceId::none) return;
  Device& device = devices_[event.device];
  device.freed = last_change_ = now_;
  device.freed_stack = event.stack;
}

void Ledger::on(const ModuleUnloaded& event) {
  if (const NameId module = names_.own(event.module); module != NameId::none)
    unloads_[module].push_back(now_);
  constexpr std::size_t max_remembered = 256;
  if (!event.ranges.empty())
    unloaded_modules_.push_back({names_.text_from_event(event.module), event.ranges});
  if (unloaded_modules_.size() > max_remembered) unloaded_modules_.pop_front();
}

void Ledger::on(const Created& event) {
  Connections::LiveParents parents{};
  const bool in_kernel = event.process == ProcessId::none;
  for (std::size_t i = 0; in_kernel && i < parents.size(); ++i) {
    if (event.parents[i] < event.object) parents[i] = find_mutable(event.parents[i]);
  }
  const Object made{.id = event.object,
                    .parents = event.parents,
                    .created = now_,
                    .context = event.context,
                    .bytes = event.bytes + event.unpinned_bytes,
                    .device = event.device,
                    .stack = event.stack,
                    .owner = in_kernel                      ? owner_of(event, parents, names_)
                             : event.stack == StackId::none ? names_.own(event.declared_owner)
                                                            : names_.user_owner(event.stack, event.resource),
                    .task = task_of(event),
                    .process = event.process,
                    .number = event.number,
                    .traits = event.traits,
                    .resource = event.resource,
                    .is_unpinned = event.unpinned_bytes > 0,
                    .is_devx = event.is_devx};
  if (event.object == ObjectId::none) return;
  const auto [entry, is_new] = objects_.emplace(event.object, made);
  if (!is_new) return;
  for_each_refusal_of_parent(made, [&](Refusal& refusal) { refusal.made_since.insert(made.id); });
  // Loading a module registers things, and that is no sign that the workload has used RDMA.
  if (!is_made_by_verb(made.resource)) return;
  in_kernel ? connections_.add(entry->second, parents, event.thread) : count_in_process(made);
  ++(made.has(trait::preexisting) ? observed_.preexisting : observed_.created);
  last_change_ = now_;
}

void Ledger::on(const Bound& event) {
  Object* object = find_mutable(event.object);
  if (object == nullptr || object->resource != Resource::cm_id) return;
  object->number = event.number;
  object->traits |= trait::listed;
  connections_.bind(*object, event.device);
}

void Ledger::on(const CmStateChanged& event) {
  Object* object = find_mutable(event.object);
  if (object != nullptr && object->domain() != Domain::user)
    connections_.change_state(*object, event.state, now_);
}

void Ledger::on(const Released& event) {
  const auto entry = objects_.find(event.object);
  if (entry == objects_.end()) return;
  Object& object = entry->second;
  const bool is_counted = is_made_by_verb(object.resource);
  if (is_counted && object.domain() == Domain::user) {
    release_in_process(object, event.stack);
  } else {
    note_release(kernel_sites_, object, event.stack);
    if (is_counted) connections_.remove(object, event.stack, now_);
  }
  for_each_refusal_of_parent(object, [&](Refusal& refusal) {
    if (refusal.made_since.erase(object.id) == 0) refusal.released_since.push_back(object);
  });
  objects_.erase(entry);
  refusals_.erase(event.object);
  queues_.erase(event.object);
  routes_.erase(event.object);
  if (!is_counted) return;
  ++observed_.destroyed;
  last_change_ = now_;
}

void Ledger::on(const DestroyRefused& event) {
  if (find(event.object) != nullptr) refusals_[event.object] = {now_, event.stack, event.error};
}

void Ledger::on(const QueueCounted& event) {
  if (find(event.qp) != nullptr) queues_[event.qp] = event;
}

void Ledger::on(const QpConnected& event) {
  if (find(event.qp) != nullptr) routes_[event.qp] = route_in(event);
}

void Ledger::on(const CallEntered& event) {
  open_calls_[event.thread].emplace_back(event).since -= event.blocked_before;
}

void Ledger::on(const CallReturned& event) {
  const auto entry = open_calls_.find(event.thread);
  if (entry == open_calls_.end()) return;
  entry->second.pop_back();
  if (entry->second.empty()) open_calls_.erase(entry);
}

void Ledger::on(const Lost& event) {
  observed_.lost_events += event.count;
  if (!losses_.empty() && event.since <= losses_.back().until &&
      event.processes == losses_.back().processes) {
    losses_.back().until = now_;
  } else {
    losses_.push_back({event.since, now_, event.processes});
  }
  // The two oldest losses become one that covers both, which can only withhold a finding.
  if (constexpr std::size_t max_losses = 1024; losses_.size() > max_losses) {
    losses_[1] = {std::min(losses_[0].since, losses_[1].since), losses_[1].until};
    losses_.erase(losses_.begin());
  }
  // Forget the open calls, because their returns may be among the lost events.
  std::erase_if(open_calls_,
                [&](const auto& entry) { return is_among(entry.second.back().process, event.processes); });
}

}  // namespace rdmasan
