#pragma once

#include "shim/abi/api.hpp"
#include "shim/runtime/support.hpp"

// `--fail`, and the list of call sites that `sweep` works from.
namespace rdmasan::shim {

inline constinit bool injects_faults{};

// Counts a call that `caller` has made, and returns whether it must fail. Calls that rdma-core makes for
// itself are neither counted nor failed.
bool should_fail(Api api, const void* caller);

// Sets errno, and gives the result with which the real call would fail.
Word failure_of(const ApiRow& row, int error);

}  // namespace rdmasan::shim
