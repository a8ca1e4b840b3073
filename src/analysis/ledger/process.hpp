#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "model/event.hpp"

namespace rdmasan {

// The run of releases that one owner has made since it last created anything.
struct Teardown {
  std::uint64_t count = 0;
  ObjectId oldest{};             // the oldest object that this teardown released
  ObjectId made_before{};        // the owner's newest object, by which a teardown is identified
  ObjectId first_of_its_kind{};  // the first teardown that released an object from the site of `oldest`
  ObjectId listener{};           // the listener of a connection that this teardown released
  Tally released{};
  std::array<StackId, resource_count> stacks{};  // the last release of each kind
};

// What has become of the objects that one site made.
struct SiteHistory {
  std::uint64_t live = 0;  // not counted for the kernel's sites
  std::uint64_t released = 0;
  std::uint64_t floor = 0;      // the most objects that were still alive just after a release
  std::uint64_t rises = 0;      // how often `floor` has risen since the first release
  std::uint64_t last_rise = 0;  // the value of `released` when `floor` last rose
  StackId release_stack{};      // the last release that had a stack
  ObjectId first_teardown{};    // the teardown that first released one of the site's objects
};

using SiteHistories = std::unordered_map<StackId, SiteHistory>;

struct Process {
  NameId label{};
  std::optional<ProcessEnded> end;
  Time ended{};
  Tally live{};
  Tally live_devx{};                // the part of `live` that RDMA netlink does not list
  std::set<ObjectId> librarys_own;  // the live contexts and PDs that librdmacm has made for itself
  std::uint64_t released_qps = 0;
  SiteHistories sites;
  std::map<NameId, Teardown> teardowns;
};

// The close of a device context that still had objects.
struct ClosedContext {
  Time time{};
  StackId stack{};
  Teardown teardown;
};

}  // namespace rdmasan
