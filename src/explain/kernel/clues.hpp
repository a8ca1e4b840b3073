#pragma once

#include "explain/kernel/diagnosis.hpp"
#include "explain/kernel/reading.hpp"

namespace rdmasan::explain {

// Rewrites the finding if the report itself shows a cause, such as a second destroy, or that its stack cannot
// be trusted.
void apply_clues(Finding& finding, const Record& record, Kind kind, const Reading& reading, Origin origin);

}  // namespace rdmasan::explain
