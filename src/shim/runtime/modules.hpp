#pragma once

#include <link.h>

#include "shim/abi/stack_records.hpp"
#include "shim/runtime/support.hpp"

namespace rdmasan::shim {

// Fills in the name, file and build id of the module that holds `address`. It avoids the heap, whose
// corruption may be the crash that is being recorded.
void describe_module(const link_map& module, Word address, ModuleRecord& record);

}  // namespace rdmasan::shim
