#pragma once

#include <string>

namespace rdmasan {

struct Rank {
  int rank = -1;    // -1 without a launcher
  int size = 0;     // 0 if the launcher does not say
  std::string job;  // the same for all ranks of one job; empty if the launcher does not say
};

// Reads this process's rank from the environment variables of Open MPI, PMI, torchrun, PMIx or Slurm.
Rank launcher_rank();

}  // namespace rdmasan
