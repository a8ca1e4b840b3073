#pragma once

#include <chrono>
#include <cstdint>

namespace rdmasan {

// Since the session began.
using Time = std::chrono::microseconds;

// A collector numbers each of these from 1, and never uses a number twice.
enum class ObjectId : std::uint64_t { none };
enum class DeviceId : std::uint32_t { none };
enum class StackId : std::uint32_t { none };
enum class NameId : std::uint32_t { none };
enum class ProcessId : std::uint32_t { none };  // an exec begins another

using ThreadId = std::uint32_t;

inline double seconds(Time time) { return std::chrono::duration<double>(time).count(); }

}  // namespace rdmasan
