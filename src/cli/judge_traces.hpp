#pragma once

#include <vector>

#include "base/files.hpp"
#include "rules/gained.hpp"

namespace rdmasan::cli {

// One report on all of them. Those of a cluster job are told by rank.
Report judge_traces(const std::vector<fs::path>& traces, std::optional<Since> since = {});

}  // namespace rdmasan::cli
