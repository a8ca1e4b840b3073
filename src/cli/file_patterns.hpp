#pragma once

#include <string>

#include "base/files.hpp"

namespace rdmasan::cli {

std::string host_name();

struct Rank {
  int rank = -1;  // -1 without a launcher
  int size = 0;   // 0 if the launcher does not say
};

// From the variables of Open MPI, PMI, torchrun, PMIx or Slurm.
Rank launcher_rank();

// Expands %h, %p, %r and %%. Without a launcher the rank is 0.
fs::path expand_pattern(std::string_view pattern);

}  // namespace rdmasan::cli
