#pragma once

#include "preload/api.hpp"
#include "preload/support.hpp"

namespace rdmasan::preload {

// The function that stands in for a row of api.hpp.
AnyFunction hook_of(Api api);

}  // namespace rdmasan::preload
