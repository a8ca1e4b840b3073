#pragma once

#include <cstdint>

#include "shim/abi/api.hpp"
#include "shim/abi/queue_state.hpp"

namespace rdmasan::shim {

// Returns the id of this thread's stack in a call of `api`. Each stack is sent once, as offsets into files.
// Under CPython it includes the Python frames.
std::uint32_t current_stack(Api api);

inline constinit std::atomic<std::uint64_t> dlclose_count{};
inline constinit std::array<PostSite, 4096> post_sites{};  // the first stands for any site that found no room

std::uint16_t find_post_site(Word key, Api api);

// Returns the place in `post_sites` of the call of the hook that this is inlined into. Unwinding every post
// would cost too much, so a site is known by its return address and its depth in the thread's stack. Two
// paths to one call rarely agree in that depth.
[[gnu::always_inline]] inline std::uint16_t post_site(Api api) {
  const Word depth = word(__builtin_thread_pointer()) - word(__builtin_dwarf_cfa());
  const Word key =
      hash_of(word(__builtin_return_address(0)) + (depth << 40) + (dlclose_count.load(relaxed) << 28));
  const auto place = static_cast<std::uint16_t>(key >> 52);
  return post_sites[place].key.load(relaxed) == key ? place : find_post_site(key, api);
}

// Invalidates all known stacks and modules, since after a dlclose an address may mean another function.
void forget_stacks();

}  // namespace rdmasan::shim
