#pragma once

#include <optional>

#include "explain/kernel/words.hpp"
#include "model/stack.hpp"

namespace rdmasan::explain {

struct ReadFrame {
  Frame frame;
  std::size_t length = 1;   // in words
  bool is_stale = false;    // marked with "?"
  bool is_certain = false;  // it has more than a name, which might be a word of prose
};

// The frame that starts at that word, in the kernel's form or that of syzbot, crash or decode_stacktrace.sh.
std::optional<ReadFrame> read_frame(const Words& words, std::size_t start);

// "drivers/infiniband/core/cq.c:359". False, with the frame untouched, if the word is no such thing.
bool read_place(std::string_view word, Frame& frame);

}  // namespace rdmasan::explain
