#pragma once

#include <string_view>

#include "shim/runtime/interpreter.hpp"

namespace rdmasan::shim {

// `line` is the text of a PythonFrameRecord. The walk goes on while this returns true.
using PythonFrameVisitor = bool(void* state, std::string_view line);

// Visits this thread's Python frames, innermost first. It never waits for the GIL and runs no Python code.
// Without `may_allocate` it makes no Python objects either, and is safe in a signal handler or an allocator.
void walk_python_frames(const Interpreter& python, bool may_allocate, PythonFrameVisitor* visit, void* state);

}  // namespace rdmasan::shim
