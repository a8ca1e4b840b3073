#pragma once

#include <optional>

#include "lab/catalogue/bug.hpp"
#include "lab/catalogue/scenario.hpp"
#include "lab/lab.hpp"
#include "lab/vm/session.hpp"

namespace rdmasan::lab {

// A request that makes sense, with its names looked up and its defaults filled in.
struct Plan {
  std::string kernel;
  std::optional<Scenario> scenario;
  std::optional<Bug> bug;
  unsigned memory_mib = 0;
  unsigned disk_mib = 0;
  bool soft_roce = true;
  std::string appended;  // to the kernel's command line
  Job job;
};

// Downloads nothing, so that bad usage is refused at once.
Plan make_plan(const Request& request);

}  // namespace rdmasan::lab
