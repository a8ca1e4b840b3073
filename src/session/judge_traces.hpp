#pragma once

#include <vector>

#include "analysis/rules/common/gained.hpp"
#include "base/files.hpp"

namespace rdmasan {

// One report on all of them. Those of a cluster job are reported by rank.
Report judge_traces(const std::vector<fs::path>& traces, std::optional<Since> since = {});

}  // namespace rdmasan
