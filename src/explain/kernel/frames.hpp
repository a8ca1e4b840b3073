#pragma once

#include <optional>

#include "explain/kernel/words.hpp"
#include "model/stack.hpp"

namespace rdmasan::explain {

struct Place {
  std::string_view file;
  std::uint32_t line = 0;
};

// Its texts are those of the words, and last only until the next line is added.
struct ReadFrame {
  std::string_view function;
  std::string_view module;
  Place place;
  std::uint64_t offset = 0;
  std::size_t length = 1;  // in words
  bool inlined = false;
  bool is_stale = false;    // marked with "?"
  bool is_certain = false;  // it has more than a name, which might be a word of prose

  Frame frame() const {
    return {std::string(function), std::string(module), std::string(place.file), place.line, offset, inlined};
  }
};

// The frame that starts at that word, in the kernel's form or that of syzbot, crash or decode_stacktrace.sh.
std::optional<ReadFrame> read_frame(const Words& words, std::size_t start);

// "drivers/infiniband/core/cq.c:359". False, with the place untouched, if the word is no such thing.
bool read_place(std::string_view word, Place& place);

}  // namespace rdmasan::explain
