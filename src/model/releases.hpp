#pragma once

#include "model/resource.hpp"
#include "model/stack.hpp"

namespace rdmasan {

// Returns the call with which a program releases an object, for hints. That depends on the call that made it,
// which is the first frame of `created`.
std::string_view user_release_of(Resource resource, const Stack& created);

}  // namespace rdmasan
