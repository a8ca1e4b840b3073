#pragma once

#include <string_view>

#include "model/resource.hpp"
#include "model/stack.hpp"

// What is known of rdma-core's libraries, as opposed to the programs that use them.
namespace rdmasan {

// libibverbs, librdmacm or a provider.
bool is_verbs_library(std::string_view module);

// The C or C++ library, or a sanitizer's runtime.
bool is_runtime_library(std::string_view module);

// A function of rdma-core's headers, compiled into the program.
bool is_inline_verb(const Frame& frame);

// The module that should release what this stack made. The libraries own only what they made for themselves.
std::string_view user_owner(const Stack& stack, Resource resource);

bool made_by_rsockets(const Stack& stack);

}  // namespace rdmasan
