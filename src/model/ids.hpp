#pragma once

#include <chrono>
#include <cstdint>

namespace rdmasan {

// A duration, or a moment that is counted from the start of the session.
using Time = std::chrono::microseconds;

// A collector numbers each kind of id from 1, and never uses a number twice.
enum class ObjectId : std::uint64_t { none };
enum class DeviceId : std::uint32_t { none };
enum class StackId : std::uint32_t { none };
enum class NameId : std::uint32_t { none };
enum class ProcessId : std::uint32_t { none };  // a process gets a new id when it execs

using ThreadId = std::uint32_t;

inline double seconds(Time time) { return std::chrono::duration<double>(time).count(); }

}  // namespace rdmasan
