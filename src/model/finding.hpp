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

using Detail = std::variant<std::nullptr_t, std::int64_t, double, std::string>;
using Details = std::vector<std::pair<std::string, Detail>>;

struct Table {
  std::string name;
  std::vector<Details> rows;
};

struct LabelledStack {
  std::string role;     // its key in the JSON report
  std::string caption;  // its line in the text
  Stack stack;
  std::string owner;  // whose frame to point at
};

// Another way to a finding's site: what its first stack would be, had that one come first.
struct CallPath {
  Stack stack;
  std::string fingerprint;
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
  std::vector<LabelledStack> stacks;  // the first one places the finding
  std::vector<CallPath> other_paths;
  std::string variant;  // distinguishes what one rule can find with the same frames
  std::optional<Severity>
      severity_in_v1;  // its level in a baseline with only `v1` fingerprints, if that is lower
  Details details;
  std::vector<Table> tables;
  std::string fingerprint;
  std::optional<int> caused_by;
  bool suppressed = false;
  std::optional<Time> moment;     // where a chart marks it
  bool is_urgent = false;         // worth printing in full while the session runs
  std::vector<ObjectId> objects;  // what it is about, until causes have been linked
  std::vector<ObjectId> queues;   // likewise, the QPs whose work requests it is about
};

// Null if it has none of that name.
const Detail* find_detail(const Finding& finding, std::string_view name);

// Survives a rebuild: it ignores addresses, lines, inlined frames and compilers' suffixes.
// Stored baselines hold these, so their definition must never change.
std::string fingerprint_of(const Finding& finding);
void set_fingerprints(Finding& finding);
// The second kind of fingerprint, which adds the variant to one of the first kind.
std::string fingerprint_with_variant(std::string_view fingerprint, std::string_view variant);

// Equal for findings of one bug in one build. A fingerprint would join two lines of one function, and keep
// two paths to it apart.
std::string site_key(const Finding& finding);

// Without the words that hold a digit, which are addresses, sizes and counts.
std::string without_numbers(std::string_view text);

// "40 ms", "3.2 s", "5 min".
std::string duration_text(Time duration);

}  // namespace rdmasan
