#pragma once

#include "output/formats/formats.hpp"
#include "output/suppressions/suppressions.hpp"

namespace rdmasan {

// The exit codes that `git bisect run` understands.
namespace bisect_code {
inline constexpr int good = 0, bad = 1, skip = 125;
}

// A commit is bad if it has a wanted finding, and good only if the whole workload was seen to run without
// one. The pattern `*:*` wants what --fail-on says, and any other pattern wants warnings too.
int bisect_code_for(const Report& report, const Suppression& wanted, const Style& style);

}  // namespace rdmasan
