#pragma once

#include <vector>

#include "base/files.hpp"
#include "model/report.hpp"

namespace rdmasan::cli {

Report judge_traces(const std::vector<fs::path>& traces);

}  // namespace rdmasan::cli
