#pragma once

#include "shim/abi/api.hpp"
#include "shim/runtime/support.hpp"

namespace rdmasan::shim {

// The function that stands in for a row of api.hpp.
AnyFunction hook_of(Api api);

}  // namespace rdmasan::shim
