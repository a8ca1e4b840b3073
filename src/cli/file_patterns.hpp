#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

namespace rdmasan::cli {

std::string host_name();

// From the variables of Slurm, PMIx, Open MPI, PMI or torchrun.
std::optional<int> launcher_rank();

// Expands %h, %p, %r and %%. Without a launcher the rank is 0.
fs::path expand_pattern(std::string_view pattern);

}  // namespace rdmasan::cli
