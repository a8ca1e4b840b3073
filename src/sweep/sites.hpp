#pragma once

#include <string>
#include <vector>

#include "model/report.hpp"

namespace rdmasan::sweep {

// A place where the workload makes a call that could fail.
struct Site {
  std::string fault;  // the value of --fail that fails this call
  Stack stack;
};

// Returns whether a pattern of --only fits the site's fault, its call, its calling function or its module.
bool is_chosen(const Site& site, const std::vector<std::string>& patterns);

// Counts, for each module of the `known` sites, how many of its sites were tried.
std::vector<SweptModule> coverage(const std::vector<Stack>& known, const std::vector<Stack>& tried);

}  // namespace rdmasan::sweep
