#pragma once

#include <array>
#include <map>
#include <optional>

#include "model/event.hpp"

namespace rdmasan {

// What one owner has released since it last made anything.
struct Teardown {
  std::uint64_t count = 0;
  ObjectId oldest{};
  Tally released{};
  std::array<StackId, resource_count> stacks{};  // of the last release of each kind
};

struct Process {
  NameId label{};
  std::optional<ProcessEnded> end;
  Time ended{};
  Tally live{};
  std::map<NameId, Teardown> teardowns;
};

// Of a device context that still had objects.
struct Closure {
  StackId stack{};
  Teardown teardown;
};

}  // namespace rdmasan
