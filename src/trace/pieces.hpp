#pragma once

#include <vector>

#include "base/files.hpp"
#include "model/event.hpp"

namespace rdmasan::trace {

// A whole trace, or pieces of one that follow each other with no gap, oldest first.
using Pieces = std::vector<fs::path>;

// Puts the files that belong together into one entry each. A file that cannot be read is an entry by itself.
std::vector<Pieces> join_pieces(const std::vector<fs::path>& files);

// Gives `sink` the events that one file would have held. It throws as `read` does.
void read_pieces(const Pieces& pieces, EventSink& sink);

}  // namespace rdmasan::trace
