#pragma once

#include "analysis/rules/common/gained.hpp"
#include "base/files.hpp"

namespace rdmasan {

// Replaces each folder by the traces in it. Each file is returned once, or its objects would count twice.
std::vector<fs::path> find_traces(const std::vector<fs::path>& files_and_folders);

// Returns one report on all the traces. The traces of a cluster job are reported by rank.
Report judge_traces(const std::vector<fs::path>& files, std::optional<Since> since = {});

}  // namespace rdmasan
