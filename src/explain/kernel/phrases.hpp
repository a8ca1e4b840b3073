#pragma once

#include <optional>
#include <string>

#include "explain/kernel/record.hpp"
#include "explain/kernel/words.hpp"

namespace rdmasan::explain {

enum class Cue : std::uint8_t {
  header,    // of a report of the phrase's kind
  giveaway,  // a line below the header that only this kind of report has
  end_of_oops,
  warning_site,
  panic,
  tracked_object,
  removal,
  cpu,
  task,
  task_state,
  leak_detail,
  site,
  not_a_frame,
  modules,
  stack,
  side_stack,
  bystander,
  end_of_interrupt,
  end_of_stack,
  boundary,
  ignored
};

struct Phrase {
  // Words, where "*" is a wildcard, "$" is the subject, "#" holds the number, and "..." is up to eight words.
  std::string_view pattern;
  Cue cue;
  Kind kind = Kind::bare;
  std::string_view title;  // or a stack's role, or where a task waits. Empty: the kernel's own words
};

struct Match {
  const Phrase* phrase = nullptr;
  std::size_t length = 0;
  std::string subject;
  std::optional<std::uint64_t> number;
};

// The kernel's phrase that starts at the first word.
std::optional<Match> match_phrase(const Words& words);

// False if no report can begin in this raw line. This is all the work that an ordinary line costs.
bool may_begin_report(std::string_view line);

}  // namespace rdmasan::explain
