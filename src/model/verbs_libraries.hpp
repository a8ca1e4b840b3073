#pragma once

#include <string_view>

#include "model/resource.hpp"
#include "model/stack.hpp"

// These functions distinguish the code of rdma-core's libraries from that of the programs that use them.
namespace rdmasan {

// Matches libibverbs, librdmacm and the providers.
bool is_verbs_library(std::string_view module);

// Matches the C and C++ libraries, and the sanitizers' runtimes.
bool is_runtime_library(std::string_view module);

// Matches a function from rdma-core's headers that was compiled into the program.
bool is_inline_verb(const Frame& frame);

// Returns the module that should release what this stack made. rdma-core owns only what it made for itself.
// A binding for Python acts for the script that called it.
std::string_view user_owner(const Stack& stack, Resource resource);

// Returns the module whose code crashed, or called the library that did.
std::string_view crash_owner(const Stack& stack);

bool made_by_rsockets(const Stack& stack);

}  // namespace rdmasan
