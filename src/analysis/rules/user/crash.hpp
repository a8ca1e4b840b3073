#pragma once

#include "model/finding.hpp"

namespace rdmasan {

// Returns a note whose owner is the innermost module that is neither rdma-core nor a runtime library.
Finding describe_crash(int signal, const Stack& stack);

}  // namespace rdmasan
