#include "cli/file_patterns.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <cstring>

namespace rdmasan::cli {

std::string host_name() {
  utsname name{};
  ::uname(&name);
  return name.nodename;
}

std::optional<int> launcher_rank() {
  // Slurm's comes late, because mpirun inside an allocation leaves it the same for all ranks of a node.
  for (const char* variable : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "RANK", "SLURM_PROCID"}) {
    const char* text = std::getenv(variable);
    int rank = -1;
    if (text != nullptr) std::from_chars(text, text + std::strlen(text), rank);
    if (rank >= 0) return rank;
  }
  return std::nullopt;
}

fs::path expand_pattern(std::string_view pattern) {
  std::string path;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    switch (pattern[i] == '%' && i + 1 < pattern.size() ? pattern[i + 1] : '\0') {
      case 'h': path += host_name(); break;
      case 'p': path += std::to_string(::getpid()); break;
      case 'r': path += std::to_string(launcher_rank().value_or(0)); break;
      case '%': path += '%'; break;
      default: path += pattern[i]; continue;
    }
    ++i;
  }
  return path;
}

}  // namespace rdmasan::cli
