#pragma once

#include <span>

#include "shim/runtime/support.hpp"

// libunwind, opened privately: linked in, it would replace the unwinder behind the program's C++ exceptions.
// Without it, there are no frames.
namespace rdmasan::shim {

// Otherwise it is loaded for the first stack.
void load_unwinder();

// Innermost first. Returns how many there are.
std::size_t read_return_addresses(std::span<void*> addresses);

// Much slower, and also gives each frame's stack pointer. It goes on while `visit` returns true.
using FrameVisitor = bool(void* state, Word return_address, Word stack_pointer);
void walk_frames(FrameVisitor* visit, void* state);

}  // namespace rdmasan::shim
