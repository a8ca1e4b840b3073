#include "base/launcher.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>

namespace rdmasan {

Rank launcher_rank() {
  const auto number_in = [](const char* variable, int number) {
    if (const char* text = std::getenv(variable)) std::from_chars(text, text + std::strlen(text), number);
    return number;
  };
  std::string job;
  for (const char* variable : {"PMIX_NAMESPACE", "TORCHELASTIC_RUN_ID", "SLURM_JOB_ID", "SLURM_STEP_ID"}) {
    if (const char* text = std::getenv(variable)) job += text;
  }
  // Slurm's variables come last, because mpirun inside an allocation leaves them equal for all ranks of a
  // node. Only srun sets SLURM_STEP_NUM_TASKS, so a batch script is not taken for one rank of many.
  for (const auto& [rank, size] : {std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
                                   {"PMI_RANK", "PMI_SIZE"},
                                   {"RANK", "WORLD_SIZE"},
                                   {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
                                   {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (number_in(rank, -1) >= 0) return {number_in(rank, -1), std::max(number_in(size, 0), 0), job};
  }
  return {};
}

}  // namespace rdmasan
