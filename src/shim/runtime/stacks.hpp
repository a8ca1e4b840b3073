#pragma once

#include <cstdint>

#include "shim/abi/api.hpp"

namespace rdmasan::shim {

// The id of the calling thread's stack, in a call of `api`. Each stack is sent once, as offsets into files.
std::uint32_t current_stack(Api api);

// After a dlclose, an address may mean another function.
void forget_stacks();

void lock_stacks_for_fork();
void unlock_stacks_after_fork();

}  // namespace rdmasan::shim
