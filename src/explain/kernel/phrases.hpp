#pragma once

#include <optional>

#include "explain/kernel/patterns.hpp"
#include "explain/kernel/record.hpp"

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
  taints,
  unloaded_module,
  boot,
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
  next_task,  // in a dump of several tasks' stacks
  ignored
};

struct Phrase {
  std::string_view pattern;
  Cue cue;
  Kind kind = Kind::bare;
  std::string_view title;  // or a stack's role, or where a task waits. Empty: the kernel's own words
  Clue clue = Clue::none;
};

struct Match : Fit {
  const Phrase* phrase = nullptr;
};

const Patterns& phrase_patterns();

// The kernel's phrase that starts at the first word.
std::optional<Match> match_phrase(const Words& words);

// Adds the marks of the lines in which a report can begin.
void add_phrase_marks(Marks& marks);

}  // namespace rdmasan::explain
