#pragma once

#include <span>

#include "shim/runtime/support.hpp"

// libunwind is opened privately, because linking it would replace the unwinder behind the program's C++
// exceptions. If it is not installed, stacks have no frames.
namespace rdmasan::shim {

// Loads libunwind on the first call, and returns whether that worked.
bool load_unwinder();

// Fills `addresses`, innermost frame first, and returns how many it found.
std::size_t read_return_addresses(std::span<void*> addresses);

// A much slower walk, which also gives each frame's stack pointer. It goes on while `visit` returns true.
using FrameVisitor = bool(void* state, Word return_address, Word stack_pointer);
void walk_frames(FrameVisitor* visit, void* state);

}  // namespace rdmasan::shim
