#include "analysis/support/evidence.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "model/process_label.hpp"
#include "model/releases.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan {
namespace {

constexpr std::size_t max_holder_stacks = 3;
constexpr std::string_view unpinned_detail = "unpinned_bytes";

std::string bytes_text(const Finding& finding) {
  const auto with_memory = {Resource::mr, Resource::umem, Resource::buf};
  if (!finding.bytes || std::ranges::count(with_memory, finding.resource) == 0) return "";
  const bool is_pinned = std::ranges::none_of(
      finding.details, [](const auto& detail) { return detail.first == unpinned_detail; });
  return fmt::format(" ({}{})", size_text(*finding.bytes), is_pinned ? " pinned" : "");
}

}  // namespace

GroupKey group_key(const Object& object, const Ledger& ledger) {
  return {object.resource, ledger.names().site(object.stack), object.owner};
}

std::vector<Group> group_by_site(std::vector<const Object*> objects, const Ledger& ledger) {
  std::ranges::sort(objects, [](const Object* a, const Object* b) { return a->id < b->id; });
  std::vector<Group> groups;
  std::map<GroupKey, std::size_t> places;
  for (const Object* object : objects) {
    const auto [entry, is_new] = places.try_emplace(group_key(*object, ledger), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(object);
  }
  return groups;
}

Finding finding_about(Severity severity, const Group& group, const Ledger& ledger) {
  const Object& oldest = *group.front();
  Finding finding{.severity = severity,
                  .resource = oldest.resource,
                  .count = group.size(),
                  .owner = ledger.owner_name(oldest),
                  .moment = oldest.created};
  std::set<std::string_view> devices;
  std::set<StackId> stacks{oldest.stack};
  std::set<NameId> tasks;
  std::uint64_t unpinned = 0;
  finding.objects.reserve(group.size());
  for (const Object* object : group) {
    if (stacks.insert(object->stack).second) finding.other_paths.push_back({ledger.stack(object->stack)});
    finding.objects.push_back(object->id);
    if (object->bytes > 0) finding.bytes = finding.bytes.value_or(0) + object->bytes;
    unpinned += object->bytes - object->pinned_bytes();
    devices.insert(ledger.device_name(object->device));
    if (object->domain() != Domain::kernel) tasks.insert(object->task);
  }
  for (const NameId task : tasks) add_pid(finding, task, ledger);
  devices.erase("");
  finding.devices.assign(devices.begin(), devices.end());
  finding.details.emplace_back("first_object", integer(oldest.id));
  finding.details.emplace_back("age_seconds", seconds(ledger.now() - oldest.created));
  if (unpinned > 0) finding.details.emplace_back(unpinned_detail, integer(unpinned));
  add_creation_stack(finding, oldest, "created", "created", ledger);

  // The core makes a passive cm_id with no frame of its owner on the stack, so show the owner's listener.
  const Object* origin = &oldest;
  while (origin->resource == Resource::cm_id && origin->domain() != Domain::user &&
         !owner_frame(ledger.stack(origin->stack), finding.owner)) {
    const Object* listener = ledger.parent(*origin, Resource::cm_id);
    if (listener == nullptr || listener->id >= origin->id) break;
    origin = listener;
  }
  if (origin != &oldest)
    add_creation_stack(finding, *origin, "listener_created", "for a listener created", ledger);
  return finding;
}

void add_pid(Finding& finding, NameId label, const Ledger& ledger) {
  if (const auto pid = pid_in(ledger.names().text(label))) finding.pids.push_back(*pid);
}

Finding finding_in_call(Severity severity, Resource resource, ProcessId process, std::string caption,
                        StackId call, const Ledger& ledger) {
  Finding finding{.severity = severity,
                  .resource = resource,
                  .owner = std::string(user_owner(ledger.stack(call), Resource::unknown))};
  if (const Process* known = ledger.process(process)) add_pid(finding, known->label, ledger);
  add_stack(finding, "detected", std::move(caption), call, ledger);
  return finding;
}

void add_stack(Finding& finding, std::string role, std::string caption, StackId stack, const Ledger& ledger) {
  finding.stacks.push_back({std::move(role), std::move(caption), ledger.stack(stack), finding.owner});
}

void add_creation_stack(Finding& finding, const Object& object, std::string role, std::string_view subject,
                        const Ledger& ledger) {
  const std::string& task = ledger.names().text(object.task);
  std::string circumstance = task.empty() ? "" : " by " + task;
  // A later piece of a trace knows the stacks of the objects that are older than it.
  if (object.has(trait::preexisting) && object.stack == StackId::none) {
    circumstance = ledger.lost_events_between({}, object.created, object.process)
                       ? " before rdmasan began or while it lost events, so there is no stack"
                       : " before rdmasan began, so there is no stack";
  }
  add_stack(finding, std::move(role), std::string(subject) + circumstance, object.stack, ledger);
  finding.stacks.back().owner = ledger.owner_name(object);
}

Siblings add_siblings(Finding& finding, const Group& group, const Ledger& ledger) {
  for (const Object* object : group) {
    // An object that several connections use must not be released by the teardown of just one of them.
    const Connection* connection = object->shared ? nullptr : ledger.connections().of(*object);
    if (connection == nullptr || connection->release_stack == StackId::none) continue;
    add_stack(finding, "siblings_released",
              fmt::format("the rest of its connection ({}) was released; the {} in",
                          tally_text(connection->released), info(connection->release_stack_of).short_noun),
              connection->release_stack, ledger);
    return Siblings::of_connection;
  }
  const Object& oldest = *group.front();
  if (add_site_siblings(finding, oldest, ledger)) return Siblings::of_site;
  // Netlink does not say which connection an older object served.
  const StackId last_qp = ledger.connections().owner_on_device(oldest).last_qp_release;
  if (!oldest.has(trait::preexisting) || last_qp == StackId::none) return Siblings::unknown;
  add_stack(finding, "siblings_released", "its owner's last QP was released in", last_qp, ledger);
  return Siblings::of_owner;
}

bool add_site_siblings(Finding& finding, const Object& object, const Ledger& ledger) {
  const SiteHistory* site = ledger.site_history(object);
  if (site == nullptr || site->release_stack == StackId::none) return false;
  add_stack(
      finding, "siblings_released",
      fmt::format("{} from the same site {} in", counted(site->released, info(object.resource).short_noun),
                  site->released == 1 ? "was released" : "were released; the last"),
      site->release_stack, ledger);
  return true;
}

std::string missing_release_hint(Siblings siblings, std::string_view release, const Finding& finding) {
  switch (siblings) {
    case Siblings::of_connection: return fmt::format("that path does not call {} for it", release);
    case Siblings::of_site:
      return fmt::format("look for a path, often a failure's, that never gets to that {}", release);
    case Siblings::of_owner:
      return fmt::format("if it served only that connection, that path should call {} for it", release);
    case Siblings::unknown: break;
  }
  return fmt::format("look for the path of {} that misses {}", owner_text(finding), release);
}

void add_busy_worker(Finding& finding, ThreadId except, const Ledger& ledger) {
  for (const TaskSample& task : ledger.busy_workers()) {
    const Stack& stack = ledger.stack(task.stack);
    const auto is_owners = [&](const Frame& frame) { return frame.module == finding.owner; };
    if (task.thread == except || std::ranges::none_of(stack, is_owners)) continue;
    return add_stack(finding, "worker", ledger.names().text_from_event(task.task) + " is asleep in",
                     task.stack, ledger);
  }
}

std::string add_holders(Finding& finding, const std::vector<const Object*>& holders, std::string_view caption,
                        const Ledger& ledger) {
  Table table{"held_by"};
  Tally counts{};
  std::vector<Group> groups = group_by_site(holders, ledger);
  std::ranges::stable_sort(groups, [](const Group& a, const Group& b) { return a.size() > b.size(); });
  for (const Group& group : groups) {
    const Object& oldest = *group.front();
    counts[static_cast<std::size_t>(oldest.resource)] += group.size();
    Detail role = nullptr;
    if (const std::size_t place = table.rows.size(); place < max_holder_stacks) {
      role = place == 0 ? "holder_created" : fmt::format("holder_{}_created", place + 1);
      add_creation_stack(
          finding, oldest, std::get<std::string>(role),
          fmt::format("{} {}, created", caption, counted(group.size(), info(oldest.resource).noun)), ledger);
    }
    table.rows.push_back({{"resource", std::string(info(oldest.resource).id)},
                          {"count", integer(group.size())},
                          {"owner", ledger.owner_name(oldest)},
                          {"stack", role}});
  }
  finding.tables.push_back(std::move(table));
  return tally_text(counts);
}

void add_work_counts(Finding& finding, const QueueCounted& counts) {
  const auto add = [&](std::string_view queue, const WorkCounts& work, std::uint64_t outstanding) {
    finding.explanation.push_back(fmt::format("{}: {} posted, {} completed, {} flushed, {} outstanding",
                                              queue, work.posted, work.completed, work.flushed, outstanding));
  };
  add("sends", counts.sends, counts.outstanding_sends());
  add("receives", counts.receives, counts.outstanding_receives());
  add_details(finding, {{"posted", integer(counts.sends.posted + counts.receives.posted)},
                        {"completed", integer(counts.sends.completed + counts.receives.completed)},
                        {"flushed", integer(counts.sends.flushed + counts.receives.flushed)},
                        {"outstanding", integer(counts.outstanding_sends() + counts.outstanding_receives())},
                        {"outstanding_sends", integer(counts.outstanding_sends())},
                        {"outstanding_receives", integer(counts.outstanding_receives())}});
}

std::string owner_text(const Finding& finding) {
  return finding.owner.empty() ? "an unknown owner" : finding.owner;
}

std::string request_text(std::uint64_t opcode, std::uint64_t length) {
  // This table is indexed by enum ibv_wr_opcode.
  constexpr auto requests = std::to_array<std::string_view>(
      {"an RDMA write", "an RDMA write with immediate data", "a send", "a send with immediate data",
       "an RDMA read", "a compare and swap", "a fetch and add", "a local invalidate", "a window bind",
       "a send with invalidate"});
  return fmt::format("{}{}", opcode < requests.size() ? requests[opcode] : "a request",
                     length > 0 ? " of " + counted(length, "byte") : "");
}

std::string objects_text(const Finding& finding) {
  return counted(finding.count, info(finding.resource).noun) + bytes_text(finding) +
         (finding.devices.empty() ? "" : " on " + join(finding.devices, ", "));
}

std::string tally_text(const Tally& counts) {
  std::vector<std::string> parts;
  for (std::size_t kind = 0; kind < counts.size(); ++kind) {
    if (counts[kind] > 0)
      parts.push_back(counted(counts[kind], info(static_cast<Resource>(kind)).short_noun));
  }
  return listed(std::move(parts), resource_count);
}

std::string_view release_call(const Object& object, const Ledger& ledger) {
  return ledger.session().start.space == Space::kernel
             ? info(object.resource).kernel_release
             : user_release_of(object.resource, ledger.stack(object.stack));
}

}  // namespace rdmasan
