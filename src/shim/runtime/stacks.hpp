#pragma once

#include <cstdint>

#include "shim/abi/api.hpp"

namespace rdmasan::shim {

// Returns the id of this thread's stack in a call of `api`. Each stack is sent once, as offsets into files.
std::uint32_t current_stack(Api api);

// Invalidates all known stacks and modules, since after a dlclose an address may mean another function.
void forget_stacks();

}  // namespace rdmasan::shim
