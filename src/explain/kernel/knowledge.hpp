#pragma once

#include <cstdint>
#include <string_view>

#include "model/resource.hpp"
#include "model/stack.hpp"

// What a kernel's modules and functions are to RDMA, for logs from machines that cannot be asked.
namespace rdmasan::explain {

enum class Role : std::uint8_t {
  unrelated,
  adapter,  // the half of a driver that Ethernet shares, so no sign of RDMA alone
  core,
  driver,
  protocol
};

Role role_of(const Frame& frame);

// Gives built-in code the module that it would be, or vmlinux.
void name_modules(Stack& stack);

// The object that the function makes, or the one that it releases or drains. Otherwise `unknown`.
Resource made_by(std::string_view function);
Resource released_by(std::string_view function);
Resource resource_named(std::string_view name);
// Empty unless the slab cache belongs to RDMA code.
std::string_view module_of_cache(std::string_view name);

bool is_reporting(std::string_view function);
bool is_waiting(std::string_view function);
// A wait for someone else, in which no thread idles.
bool is_blocking(std::string_view function);
bool is_fault_injection(std::string_view function);
bool is_teardown(std::string_view function);
// Frames from here outwards belong to whoever removes the device, not to whoever holds its objects.
bool is_device_removal(std::string_view function);
// The core runs someone's callback, which says nothing about the core's own objects.
bool is_dispatcher(std::string_view function);

// What it means for the kernel to warn or to wait in a function.
struct Meaning {
  std::string_view functions;
  Resource resource;
  bool names_holder;  // false: the stack shows only who noticed
  std::string_view message;
  std::string_view explanation;
};

const Meaning* meaning_of_warning(std::string_view function);
const Meaning* meaning_of_wait(std::string_view function);

// "the queue-full retry", if the stack passes through a path that is worth naming.
std::string_view notable_path(const Stack& stack);

}  // namespace rdmasan::explain
