#pragma once

#include <link.h>

#include "shim/abi/protocol.hpp"
#include "shim/runtime/support.hpp"

namespace rdmasan::shim {

// Fills in the name, file and build of the module that holds `address`. It does not use the heap, which may
// be what has crashed.
void describe_module(const link_map& module, Word address, ModuleRecord& record);

}  // namespace rdmasan::shim
