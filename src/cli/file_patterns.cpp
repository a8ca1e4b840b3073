#include "cli/file_patterns.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>

namespace rdmasan::cli {

std::string host_name() {
  utsname name{};
  ::uname(&name);
  return name.nodename;
}

Rank launcher_rank() {
  const auto number_in = [](const char* variable, int number) {
    if (const char* text = std::getenv(variable)) std::from_chars(text, text + std::strlen(text), number);
    return number;
  };
  // Slurm's come late, because mpirun inside an allocation leaves them the same for all ranks of a node. Only
  // srun sets the step's size, so a batch script is not taken for one rank of many.
  for (const auto& [rank, size] : {std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
                                   {"PMI_RANK", "PMI_SIZE"},
                                   {"RANK", "WORLD_SIZE"},
                                   {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
                                   {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (number_in(rank, -1) >= 0) return {number_in(rank, -1), std::max(number_in(size, 0), 0)};
  }
  return {};
}

fs::path expand_pattern(std::string_view pattern) {
  std::string path;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    switch (pattern[i] == '%' && i + 1 < pattern.size() ? pattern[i + 1] : '\0') {
      case 'h': path += host_name(); break;
      case 'p': path += std::to_string(::getpid()); break;
      case 'r': path += std::to_string(std::max(launcher_rank().rank, 0)); break;
      case '%': path += '%'; break;
      default: path += pattern[i]; continue;
    }
    ++i;
  }
  return path;
}

}  // namespace rdmasan::cli
