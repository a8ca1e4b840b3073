#pragma once

#include <link.h>

#include "preload/protocol.hpp"
#include "preload/support.hpp"

namespace rdmasan::preload {

// Fills in the name, file and build of the module that holds `address`. It does not use the heap, which may
// be what has crashed.
void describe_module(const link_map& module, Word address, ModuleRecord& record);

}  // namespace rdmasan::preload
