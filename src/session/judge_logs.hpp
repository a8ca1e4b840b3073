#pragma once

#include "base/files.hpp"
#include "model/report.hpp"

namespace rdmasan {

// Returns one report on all the logs. The name "-" stands for the standard input.
Report judge_logs(const std::vector<fs::path>& logs);

}  // namespace rdmasan
