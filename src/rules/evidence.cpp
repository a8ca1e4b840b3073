#include "rules/evidence.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace rdmasan {
namespace {

constexpr std::size_t most_holder_stacks = 3;

}  // namespace

std::vector<Group> group_by_site(std::vector<const Object*> objects) {
  std::sort(objects.begin(), objects.end(), [](const Object* a, const Object* b) { return a->id < b->id; });
  std::vector<Group> groups;
  std::map<std::tuple<Resource, StackId, NameId>, std::size_t> places;
  for (const Object* object : objects) {
    const auto [entry, is_new] =
        places.try_emplace({object->resource, object->stack, object->owner}, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(object);
  }
  return groups;
}

Finding finding_about(std::string_view rule, Severity severity, const Group& group, const Ledger& ledger) {
  const Object& oldest = *group.front();
  Finding finding{.rule = std::string(rule),
                  .severity = severity,
                  .resource = oldest.resource,
                  .count = group.size(),
                  .owner = ledger.names().text(oldest.owner)};
  std::set<std::string_view> devices;
  for (const Object* object : group) {
    finding.objects.push_back(object->id);
    if (object->bytes > 0) finding.bytes = finding.bytes.value_or(0) + object->bytes;
    devices.insert(ledger.names().text(ledger.device(object->device).name));
  }
  devices.erase("");
  finding.devices.assign(devices.begin(), devices.end());
  finding.figures.emplace_back("first_object", static_cast<std::int64_t>(oldest.id));
  finding.figures.emplace_back("age_seconds", seconds(ledger.now() - oldest.created));
  add_creation_stack(finding, oldest, "created", "created", ledger);

  // The core makes a passive cm_id with no frame of its owner on the stack, so show the owner's listener.
  const Object* origin = &oldest;
  while (origin->resource == Resource::cm_id &&
         !owner_frame(ledger.names().stack(origin->stack), finding.owner)) {
    const Object* listener = ledger.parent(*origin, Resource::cm_id);
    if (listener == nullptr || listener->id >= origin->id) break;
    origin = listener;
  }
  if (origin != &oldest)
    add_creation_stack(finding, *origin, "listener_created", "for a listener created", ledger);
  return finding;
}

void add_stack(Finding& finding, std::string role, std::string caption, StackId stack, const Ledger& ledger) {
  finding.stacks.push_back({std::move(role), std::move(caption), ledger.names().stack(stack), finding.owner});
}

void add_creation_stack(Finding& finding, const Object& object, std::string role, std::string_view subject,
                        const Ledger& ledger) {
  const std::string& task = ledger.names().text(object.task);
  const std::string circumstance = object.has(trait::preexisting)
                                       ? " before the watch began, so there is no stack"
                                   : task.empty() ? ""
                                                  : " by " + task;
  add_stack(finding, std::move(role), std::string(subject) + circumstance, object.stack, ledger);
  finding.stacks.back().owner = ledger.names().text(object.owner);
}

bool add_siblings(Finding& finding, const Group& group, const Ledger& ledger) {
  for (const Object* object : group) {
    const Connection* connection = ledger.connections().of(*object);
    if (connection == nullptr || connection->release_stack == StackId::none) continue;
    std::map<Resource, std::uint64_t> released;
    for (std::size_t kind = 0; kind < resource_count; ++kind) {
      if (connection->released[kind] > 0) released[static_cast<Resource>(kind)] = connection->released[kind];
    }
    add_stack(finding, "siblings_released",
              fmt::format("the rest of its connection ({}) was released; the {} in", tally_text(released),
                          info(connection->release_stack_of).short_noun),
              connection->release_stack, ledger);
    return true;
  }
  return false;
}

std::string add_holders(Finding& finding, const std::vector<const Object*>& holders, const Ledger& ledger) {
  Table table{"held_by"};
  std::map<Resource, std::uint64_t> counts;
  for (const Group& group : group_by_site(holders)) {
    const Object& oldest = *group.front();
    counts[oldest.resource] += group.size();
    Figure role = nullptr;
    if (const std::size_t place = table.rows.size(); place < most_holder_stacks) {
      role = place == 0 ? "holder_created" : fmt::format("holder_{}_created", place + 1);
      add_creation_stack(
          finding, oldest, std::get<std::string>(role),
          fmt::format("held by {}, created", counted(group.size(), info(oldest.resource).noun)), ledger);
    }
    table.rows.push_back({{"resource", std::string(info(oldest.resource).id)},
                          {"count", static_cast<std::int64_t>(group.size())},
                          {"owner", ledger.names().text(oldest.owner)},
                          {"stack", role}});
  }
  finding.tables.push_back(std::move(table));
  return tally_text(counts);
}

std::string owner_text(const Finding& finding) {
  return finding.owner.empty() ? "an unknown owner" : finding.owner;
}

std::string objects_text(const Finding& finding) {
  return counted(finding.count, info(finding.resource).noun) +
         (finding.devices.empty() ? "" : " on " + join(finding.devices, ", "));
}

std::string tally_text(const std::map<Resource, std::uint64_t>& counts) {
  std::string text;
  std::size_t left = counts.size();
  for (const auto& [resource, count] : counts) {
    text += counted(count, info(resource).short_noun);
    --left;
    if (left > 0) text += left == 1 ? " and " : ", ";
  }
  return text;
}

}  // namespace rdmasan
