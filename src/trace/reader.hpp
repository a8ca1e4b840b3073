#pragma once

#include "base/files.hpp"
#include "model/event.hpp"

namespace rdmasan::trace {

// Gives `sink` the events of every complete block, so a trace may be cut short or still growing. Throws if
// the file is not a trace, is damaged, or has a newer format number. Returns false if it ends inside a block.
bool read(const fs::path& path, EventSink& sink, std::size_t max_blocks = SIZE_MAX);

// Returns whether the file begins with a trace's signature. Throws if the file cannot be read.
bool is_trace(const fs::path& path);

}  // namespace rdmasan::trace
