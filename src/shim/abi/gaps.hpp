#pragma once

#include <cstdint>

namespace rdmasan::shim {

// Something in the program that the shim cannot watch.
enum class Gap : std::uint8_t {
  unknown_handle,
  deep_bind,
  out_of_memory,
  direct_queue,  // the program may post to the queue, or poll it, without the verbs
  direct_keys,   // the program may make keys on the PD without the verbs
  anonymous_completions,
  unmap_looked_up,
};

inline constexpr std::size_t gap_count = static_cast<std::size_t>(Gap::unmap_looked_up) + 1;

}  // namespace rdmasan::shim
