#pragma once

#include "model/event.hpp"
#include "shim/abi/gaps.hpp"

namespace rdmasan::user {

// Says what goes unchecked. `caller` is the program or library whose call opened the gap, if that is known.
Unchecked describe_gap(shim::Gap gap, Resource resource, std::string_view caller);

}  // namespace rdmasan::user
