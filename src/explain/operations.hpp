#pragma once

#include <string>
#include <string_view>

#include "model/resource.hpp"

namespace rdmasan::explain {

enum class Action : std::uint8_t { other, create, destroy, modify, connect };

// What a verb or a firmware command does, and to what.
struct Operation {
  Action action = Action::other;
  Resource resource = Resource::unknown;

  bool operator==(const Operation&) const = default;
};

// Reads a name or a few words, such as "ibv_reg_mr", "HW2SW_CQ" or "failed to create queue pair".
Operation operation_named(std::string_view text);

// Returns a text such as "create a QP", or nothing unless both parts are known.
std::string operation_text(Operation operation);

// Returns the usual verb of libibverbs for the operation, or nothing.
std::string_view verb_for(Operation operation);

// Returns the text in lower case, with one space around each run of letters and digits and nothing else.
std::string spaced_words(std::string_view text);

}  // namespace rdmasan::explain
