#pragma once

#include "base/files.hpp"
#include "model/event.hpp"

namespace rdmasan::trace {

// Passes on the events of every complete block, so a trace that was cut short or is still growing can be
// read. Throws if the file is no trace, is damaged, or comes from a newer release.
void read(const fs::path& path, EventSink& sink);

// By its signature. Throws if it cannot be read.
bool is_trace(const fs::path& path);

}  // namespace rdmasan::trace
