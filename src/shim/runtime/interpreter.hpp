#pragma once

#include <link.h>

#include <cstddef>

// The functions of CPython that the shim calls. They are found at run time, and their objects stay opaque.
namespace rdmasan::shim {

struct Interpreter {
  using Object = void*;
  using ThreadState = void*;

  // These four neither need the GIL nor wait for it.
  int (*is_initialized)();
  int (*is_finalizing)();
  ThreadState (*own_state)();
  ThreadState (*attached_state)();
  // This is what faulthandler calls in a signal handler. It is null in 3.13 and 3.14, which do not export it.
  void (*dump_traceback)(int fd, ThreadState state);

  // The rest need the GIL, and may be used only if this is set.
  bool offers_frames;
  Object (*top_frame)(ThreadState state);
  Object (*caller_of)(Object frame);
  Object (*code_of)(Object frame);
  int (*line_of)(Object frame);
  Object (*attribute_of)(Object object, const char* name);
  std::ptrdiff_t (*length_of)(Object text);
  char32_t (*character_of)(Object text, std::ptrdiff_t index);
  void (*release)(Object object_or_null);
  void (*take_error)(Object* type, Object* value, Object* traceback);
  void (*restore_error)(Object type, Object value, Object traceback);
  int (*disable_collector)();
  int (*enable_collector)();
};

// Returns whether `module` is CPython 3.9 or later, and if so fills in `python`. It reads the module's own
// symbols, so the module may be the program or a library, however that was loaded.
bool bind_interpreter(const link_map& module, Interpreter& python);

}  // namespace rdmasan::shim
