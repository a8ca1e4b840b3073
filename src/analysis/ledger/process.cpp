// The part of the ledger that follows user processes.
#include "analysis/ledger/process.hpp"

#include "analysis/ledger/ledger.hpp"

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

void Ledger::on(const ProcessEnded& event) {
  Process& process = processes_[event.process];
  process.end = event;
  process.ended = last_change_ = now_;
  // Forget a process that left nothing, or a server that forks for each client would use up our memory.
  if (event.how != ProcessEnd::killed && process.live == Tally{}) processes_.erase(event.process);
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
  if (object.context != ObjectId::none) ++context_sizes_[object.context];
}

void Ledger::release_in_process(const Object& object, StackId stack) {
  Process& process = processes_[object.process];
  const auto kind = static_cast<std::size_t>(object.resource);
  --process.live[kind];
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
