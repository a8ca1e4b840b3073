#pragma once

#include <optional>
#include <string>

#include "explain/kernel/record.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan::explain {

// Who is who in a record's stack.
struct Reading {
  Stack stack;                      // with modules named, and without the kernel's reporting machinery
  std::optional<Frame> rdma_frame;  // the innermost frame of RDMA code. Nothing: it is not about RDMA
  Role role = Role::unrelated;      // of that frame
  std::optional<Frame> consumer;    // the protocol that the core or the driver was working for
  std::optional<Frame> verb;        // the innermost frame that makes or releases an object
  Resource resource = Resource::unknown;
  std::string driver;
  bool has_stale_rdma = false;  // grounds for doubt, never for blame
  bool is_removal = false;
  bool is_in_teardown = false;
};

Reading read_stack(const Record& record, Kind kind);

// Returns the kind that a stack of KASAN's shows being made or released, or `unknown`.
Resource resource_in(const Record& record, std::string_view role);

// Returns the module that a crash has probably jumped into after its unload, or nothing.
std::string_view unloaded_module_run_by(const Record& record);
bool is_rdma_module(std::string_view module);

// What a stack whose header is missing must have been, or `bare` if it does not show.
Kind kind_of(const Record& record);

}  // namespace rdmasan::explain
