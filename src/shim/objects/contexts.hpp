#pragma once

#include <infiniband/verbs.h>

#include "shim/abi/api.hpp"
#include "shim/runtime/support.hpp"

// Inline verbs call through pointers in their device context, so the shim puts its hooks there.
namespace rdmasan::shim {

struct Context {
  std::atomic<std::uint64_t> key;
  std::atomic<Context*> next;
  std::uint32_t device;
  std::array<AnyFunction, api_rows.size()> originals;  // of the slots
};

// Null for an object that has none.
ibv_context* context_of(Word object, Resource resource);

// Hooks the context if it is new: just opened, or first seen now because a direct verb opened it.
const Context& take_up_context(ibv_context& context, bool just_opened);

AnyFunction slot_original(Api api, Word subject);

void lock_contexts_for_fork();
void unlock_contexts_after_fork();

}  // namespace rdmasan::shim
