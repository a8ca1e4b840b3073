#pragma once

#include <string>
#include <vector>

#include "base/prerequisite.hpp"

namespace rdmasan::kernel {

std::string running_release();
// Returns whether the kernel may preempt a task that is in a BPF program.
bool is_preemptible();
bool core_is_loaded();

// Checks what `watch` needs of this machine, without changing anything.
std::vector<Prerequisite> prerequisites();

// Throws for the first prerequisite that is not met. Loads the probed modules that are absent, and says so.
void prepare();

}  // namespace rdmasan::kernel
