// The part of the ledger that follows user processes.
#include "analysis/ledger/process.hpp"

#include <numeric>

#include "analysis/ledger/ledger.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan {

const Process* Ledger::process(ProcessId id) const {
  const auto entry = processes_.find(id);
  return entry == processes_.end() ? nullptr : &entry->second;
}

const ProcessEnded* Ledger::process_end(ProcessId id) const {
  const Process* found = process(id);
  return found != nullptr && found->end ? &*found->end : nullptr;
}

Time Ledger::ran_until(ProcessId id) const {
  const Process* found = process(id);
  return found != nullptr && found->end ? found->ended : now_;
}

const Teardown& Ledger::teardown(const Object& object) const {
  static const Teardown none;
  const Process* found = process(object.process);
  if (found == nullptr) return none;
  const auto entry = found->teardowns.find(object.owner);
  return entry == found->teardowns.end() ? none : entry->second;
}

const ClosedContext* Ledger::closed_context(ObjectId context) const {
  const auto entry = closed_contexts_.find(context);
  return entry == closed_contexts_.end() ? nullptr : &entry->second;
}

void Ledger::on(const ProcessStarted& event) {
  const NameId name = names_.own(event.label);
  processes_[event.process].label = event.pid < 0 ? name : names_.label(name, event.pid);
}

NameId Ledger::task_of(const Created& event) const {
  const Process* maker = process(event.process);
  return maker != nullptr && maker->label != NameId::none ? maker->label : names_.own(event.task);
}

// librdmacm never closes its devices, and that is never a finding. The report still lists what the first
// processes have left in that way.
bool Ledger::has_left_nothing(const Process& process, const ProcessEnded& end) const {
  constexpr std::size_t max_listed = 1000;
  const std::uint64_t live = std::accumulate(process.live.begin(), process.live.end(), std::uint64_t{0});
  return live == 0 ||
         (processes_.size() > max_listed && end.code == 0 && live == process.librarys_own.size() &&
          std::ranges::none_of(process.librarys_own, [&](ObjectId id) { return refusals_.contains(id); }));
}

void Ledger::on(const ProcessEnded& event) {
  Process& process = processes_[event.process];
  process.end = event;
  process.ended = last_change_ = now_;
  // Forget a process that left nothing, or a server that forks for each client would use up our memory.
  if (event.how == ProcessEnd::killed || !has_left_nothing(process, event)) return;
  for (const ObjectId id : process.librarys_own) {
    objects_.erase(id);
    context_sizes_.erase(id);
  }
  names_.release(process.label);
  processes_.erase(event.process);
}

void Ledger::count_in_process(const Object& object) {
  Process& process = processes_[object.process];
  const auto kind = static_cast<std::size_t>(object.resource);
  ++process.live[kind];
  process.live_devx[kind] += object.is_devx ? 1 : 0;
  Teardown& teardown = process.teardowns[object.owner];
  if (teardown.count > 0) teardown = {};
  teardown.made_before = object.id;
  ++process.sites[names_.site(object.stack)].live;
  if ((object.resource == Resource::context || object.resource == Resource::pd) &&
      is_verbs_library(owner_name(object)))
    process.librarys_own.insert(object.id);
  if (object.context != ObjectId::none) ++context_sizes_[object.context];
}

void Ledger::release_in_process(const Object& object, StackId stack) {
  Process& process = processes_[object.process];
  const auto kind = static_cast<std::size_t>(object.resource);
  --process.live[kind];
  process.librarys_own.erase(object.id);
  process.live_devx[kind] -= object.is_devx ? 1 : 0;
  Teardown& teardown = process.teardowns[object.owner];
  if (object.resource == Resource::context) {
    if (context_sizes_[object.id] > 0) closed_contexts_[object.id] = {now_, stack, teardown};
    context_sizes_.erase(object.id);
  } else if (const auto size = context_sizes_.find(object.context); size != context_sizes_.end()) {
    --size->second;
  }
  process.released_qps += object.resource == Resource::qp ? 1 : 0;
  SiteHistory& site = note_release(process.sites, object, stack);
  if (--site.live > site.floor) {
    site.floor = site.live;
    site.rises += site.released > 1 ? 1 : 0;
    site.last_rise = site.released;
  }
  if (site.released == 1) site.first_teardown = teardown.made_before;
  if (teardown.count++ == 0 || object.id < teardown.oldest) {
    teardown.oldest = object.id;
    teardown.first_of_its_kind = site.first_teardown;
  }
  if (const Object* listener = object.resource == Resource::cm_id ? parent(object, Resource::cm_id) : nullptr)
    teardown.listener = listener->id;
  ++teardown.released[kind];
  teardown.stacks[kind] = stack;
}

}  // namespace rdmasan
