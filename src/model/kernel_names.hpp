#pragma once

#include <string_view>

#include "model/stack.hpp"

// What is known of the kernel's own code, as opposed to the code that uses it.
namespace rdmasan {

bool is_core_module(std::string_view module);

// Built-in code has no module, so there the source file decides, or else the function's name.
bool is_core_frame(const Frame& frame);

// The outermost frames of every worker, kernel thread and system call.
bool is_thread_entry(std::string_view function);

// The function of the work item that the stack is in, or nothing.
std::string work_function(const Stack& stack);

// The driver's frame that asked for memory, or null if the kernel or the RDMA core did.
const Frame* allocating_driver(const Stack& stack);

}  // namespace rdmasan
