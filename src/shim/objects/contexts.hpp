#pragma once

#include <infiniband/verbs.h>

#include "shim/abi/api.hpp"
#include "shim/runtime/support.hpp"

// Inline verbs call through pointers in their device context, so the shim puts its hooks there.
namespace rdmasan::shim {

using Originals = std::array<AnyFunction, api_rows.size()>;  // the provider's function for each SLOT row

struct Context : Node<Context> {
  std::uint32_t device, device_name;        // as in CreatedRecord
  std::atomic<const Originals*> originals;  // null until the context is hooked
};

// Returns null for an object that has no context, or that is of an opaque kind.
ibv_context* context_of(Word object, Resource resource);

// Hooks the context if it is new: just opened, or first seen now because a direct verb opened it.
const Context& adopt_context(ibv_context& context, bool just_opened);

// Returns the provider's function for a SLOT row, in the context of the object `subject`.
AnyFunction slot_original(Api api, Word subject);

}  // namespace rdmasan::shim
