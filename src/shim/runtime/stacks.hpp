#pragma once

#include <cstdint>

#include "shim/abi/api.hpp"
#include "shim/abi/queue_state.hpp"

namespace rdmasan::shim {

// Returns the id of this thread's stack in a call of `api`. Each stack is sent once, as offsets into files.
// Under CPython it includes the Python frames.
std::uint32_t current_stack(Api api);

inline constinit std::array<PostSite, 4096> post_sites{};  // the first stands for any site that found no room

// Identifies the call of the hook that this is inlined into. Unwinding every post would cost too much, so a
// site is known by its return address and its depth in the thread's stack. Two paths to one call rarely agree
// in that depth.
struct Caller {
  const void* address;
  Word key;  // always odd
};

[[gnu::always_inline]] inline Caller this_caller() {
  const Word depth = word(__builtin_thread_pointer()) - word(__builtin_dwarf_cfa());
  return {__builtin_return_address(0), word(__builtin_return_address(0)) * 2 + (depth << 40) + 1};
}

[[gnu::always_inline]] inline std::uint16_t likeliest_post_site(Word key) { return hash_of(key) >> 52; }

[[gnu::always_inline]] inline bool is_post_site(std::uint16_t place, Word key) {
  return post_sites[place].key.load(relaxed) == key;
}

// Returns the caller's place in `post_sites`, and unwinds the stack if the site is new.
std::uint16_t post_site(Word key, Api api);

// Invalidates all known stacks and modules, since after a dlclose an address may mean another function.
void forget_stacks();

}  // namespace rdmasan::shim
