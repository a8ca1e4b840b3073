#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/ids.hpp"
#include "model/resource.hpp"
#include "model/stack.hpp"

namespace rdmasan {

enum class Severity : std::uint8_t { note, warning, error };

std::string_view to_string(Severity severity);

using Figure = std::variant<std::nullptr_t, std::int64_t, double, std::string>;
using Figures = std::vector<std::pair<std::string, Figure>>;

struct Table {
  std::string name;
  std::vector<Figures> rows;
};

struct Exhibit {
  std::string role;     // its key in the JSON report
  std::string caption;  // its line in the text
  Stack stack;
  std::string owner;  // whose frame to point at
};

struct Finding {
  int id = 0;
  std::string rule;
  Severity severity = Severity::error;
  Resource resource = Resource::unknown;
  std::uint64_t count = 1;
  std::optional<std::uint64_t> bytes;
  std::string owner;  // empty: the evidence does not say
  std::vector<std::string> devices;
  std::vector<int> ranks;
  std::string message;
  std::vector<std::string> explanation;
  std::string hint;
  std::vector<Exhibit> stacks;  // the first one places the finding
  Figures figures;
  std::vector<Table> tables;
  std::string fingerprint;
  std::optional<int> caused_by;
  bool suppressed = false;
  std::optional<Time> moment;     // where a chart marks it
  bool is_urgent = false;         // worth telling in full while the session runs
  std::vector<ObjectId> objects;  // what it is about, until causes have been linked
};

// Survives a rebuild: it ignores addresses, lines, inlined frames and compilers' suffixes.
std::string fingerprint_of(const Finding& finding);

// "40 ms", "3.2 s", "5 min".
std::string duration_text(Time duration);

}  // namespace rdmasan
