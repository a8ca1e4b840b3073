#pragma once

#include "explain/kernel/reading.hpp"
#include "model/finding.hpp"

namespace rdmasan::explain {

// Gives a hung task's finding the command that can show what the task waits for. `meaning` may be null.
void hint_at_wait(Finding& finding, const Reading& reading, const Meaning* meaning);

}  // namespace rdmasan::explain
