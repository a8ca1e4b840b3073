#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "explain/input/marks.hpp"
#include "explain/operations.hpp"

namespace rdmasan::explain {

// What one line of a program says, before any judgement.
struct FailedVerb {
  std::string_view library;  // empty if the line is in no known form
  std::string call;          // empty for a work request that failed
  Operation operation;
  int error = 0;                        // 0: the line has no errno
  std::optional<std::uint64_t> status;  // of the work request
  bool shows_memlock_limit = false;
};

// The line must be in plain characters.
std::optional<FailedVerb> read_failed_verb(std::string_view line);

// Returns whether the line has a library's prefix, and so is not the rest of the line before it.
bool begins_library_message(std::string_view line);

void add_failed_verb_marks(Marks& marks);

}  // namespace rdmasan::explain
