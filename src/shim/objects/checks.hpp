#pragma once

#include "shim/objects/handles.hpp"
#include "shim/runtime/channel.hpp"

namespace rdmasan::shim {

// One wrapped call, made by the program or by a library on its behalf.
struct Invocation {
  Api api{};
  AnyFunction original = nullptr;
  Arguments arguments{};
  const Invocation* outer = nullptr;  // the wrapped call that made this one
  Handle* subject = nullptr;          // the handle of its first argument, if the call is accounted for
  Word seventh = 0;                   // the few calls that take a seventh argument have it here

  const ApiRow& row() const { return row_of(api); }
  Word forward() const {
    const auto& [a, b, c, d, e, f] = arguments;
    if (!takes_seven_arguments(api)) [[likely]]
      return original(a, b, c, d, e, f);
    using LongFunction = Word (*)(Word, Word, Word, Word, Word, Word, Word);
    return reinterpret_cast<LongFunction>(reinterpret_cast<void*>(original))(a, b, c, d, e, f, seventh);
  }
};

inline bool is_usable(const Handle* handle) {
  return handle != nullptr && handle->state.load(relaxed) == State::live &&
         handle->process == process_id.load(relaxed);
}

// The kind of the call's first argument. One call destroys the DEVX objects of every kind.
inline Resource subject_kind(const Invocation& call) {
  const Handle* known = call.row().subject == Resource::devx ? handles.find(call.arguments[0]) : nullptr;
  return known != nullptr && known->is_opaque ? known->resource : call.row().subject;
}

Handle* diagnose_handle(Word address, Resource resource, Api api);

// Reports a null, destroyed or inherited handle, before the call can crash on it. Returns the handle if the
// call should be accounted for.
inline Handle* check_handle(Word address, Resource resource, Api api) {
  Handle* handle = find_handle(address, resource);
  return is_usable(handle) ? handle : diagnose_handle(address, resource, api);
}

}  // namespace rdmasan::shim
