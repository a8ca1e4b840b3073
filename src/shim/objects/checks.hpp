#pragma once

#include "shim/objects/handles.hpp"
#include "shim/runtime/channel.hpp"

namespace rdmasan::shim {

// One call of the program, or of a library on its behalf.
struct Invocation {
  Api api{};
  AnyFunction original = nullptr;
  Arguments arguments{};
  const Invocation* outer = nullptr;  // the wrapped call that made this one
  Handle* subject = nullptr;          // its first argument, if that is ours and alive

  const ApiRow& row() const { return row_of(api); }
  Word forward() const {
    return original(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
  }
};

inline bool is_usable(const Handle* handle) {
  return handle != nullptr && handle->state.load(relaxed) == State::live &&
         handle->process == process_id.load(relaxed);
}

Handle* check_unusual_handle(Word address, Resource resource, Api api);

// Reports a null, dead or inherited handle, before the call can crash on it. Returns the handle if the call
// should be accounted for.
inline Handle* check_handle(Word address, Resource resource, Api api) {
  Handle* handle = find_handle(address, resource);
  return is_usable(handle) ? handle : check_unusual_handle(address, resource, api);
}

}  // namespace rdmasan::shim
