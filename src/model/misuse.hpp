#pragma once

#include <cstdint>

// The part of the events' vocabulary that the shim shares. Traces store these numbers: add at the end.
namespace rdmasan {

// What was wrong with a handle that a verb was given.
enum class Misuse : std::uint8_t { null, destroyed, being_destroyed, inherited };

enum class EventKind : std::uint8_t { completion, async, cm };

}  // namespace rdmasan
