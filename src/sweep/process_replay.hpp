#pragma once

#include "base/files.hpp"
#include "sweep/trial.hpp"

namespace rdmasan::sweep {

// Reads the trace of one `rdmasan run`. Returns nothing if that has no end. If the sweep has stopped the
// program, that counts as a good end, and `Trial::held` lists what the program had then.
std::optional<Trial> read_trial(const fs::path& trace, bool was_stopped);

}  // namespace rdmasan::sweep
