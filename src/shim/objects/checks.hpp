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

  const ApiRow& row() const { return row_of(api); }
  Word forward() const {
    return original(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
  }
};

inline bool is_usable(const Handle* handle) {
  return handle != nullptr && handle->state.load(relaxed) == State::live &&
         handle->process == process_id.load(relaxed);
}

Handle* diagnose_handle(Word address, Resource resource, Api api);

// Reports a null, destroyed or inherited handle, before the call can crash on it. Returns the handle if the
// call should be accounted for.
inline Handle* check_handle(Word address, Resource resource, Api api) {
  Handle* handle = find_handle(address, resource);
  return is_usable(handle) ? handle : diagnose_handle(address, resource, api);
}

}  // namespace rdmasan::shim
