#pragma once

#include <span>

#include "shim/runtime/support.hpp"

// The shim has a private copy of libgcc's unwinder, but prefers libunwind, which is faster, if that is
// installed and suits the CPU. It opens libunwind privately, because linking it would replace the unwinder
// behind the program's C++ exceptions.
namespace rdmasan::shim {

// Tries to load libunwind on the first call, and returns whether that worked.
bool load_unwinder();

// Fills `addresses`, innermost frame first, and returns how many it found.
std::size_t read_return_addresses(std::span<void*> addresses);

// A much slower walk, which also gives the place on the stack where each return address should be, or 0. It
// goes on while `visit` returns true.
using FrameVisitor = bool(void* state, Word return_address, Word slot);
void walk_frames(FrameVisitor* visit, void* state);

}  // namespace rdmasan::shim
