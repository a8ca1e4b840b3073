#pragma once

#include <array>
#include <map>
#include <optional>
#include <unordered_map>

#include "model/event.hpp"

namespace rdmasan {

// What one owner has released since it last made anything.
struct Teardown {
  std::uint64_t count = 0;
  ObjectId oldest{};
  ObjectId made_before{};        // the owner's newest object, which identifies this teardown
  ObjectId first_of_its_kind{};  // `made_before` of the first teardown that its oldest object's site was in
  ObjectId listener{};           // of a connection that it has released
  Tally released{};
  std::array<StackId, resource_count> stacks{};  // of the last release of each kind
};

// What has become of the objects that one site made.
struct SiteHistory {
  std::uint64_t live = 0;  // only counted in a process
  std::uint64_t released = 0;
  // The most that any release has left alive, how often a later one has left more, and which did so last.
  std::uint64_t floor = 0;
  std::uint64_t rises = 0;
  std::uint64_t last_rise = 0;
  StackId release_stack{};    // of the last that had one
  ObjectId first_teardown{};  // as Teardown::made_before
};

using SiteHistories = std::unordered_map<StackId, SiteHistory>;

struct Process {
  NameId label{};
  std::optional<ProcessEnded> end;
  Time ended{};
  Tally live{};
  std::uint64_t released_qps = 0;
  SiteHistories sites;
  std::map<NameId, Teardown> teardowns;
};

// Of a device context that still had objects.
struct Closure {
  Time time{};
  StackId stack{};
  Teardown teardown;
};

}  // namespace rdmasan
