#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/ids.hpp"
#include "model/peers.hpp"
#include "model/resource.hpp"
#include "model/stack.hpp"

namespace rdmasan {

enum class Severity : std::uint8_t { note, warning, error };

std::string_view to_string(Severity severity);

struct RuleEntry;

// What a report in the kernel's log complains of. A session looks for the cause among its own findings.
enum class Symptom : std::uint8_t {
  none,
  leftovers,  // objects were still there when their device or module went
  teardown,   // a destroy call found something wrong
  blocked,    // a task hangs
};

// The values that a rule adds to the JSON report, by name.
using Detail = std::variant<std::nullptr_t, std::int64_t, double, std::string>;
using Details = std::vector<std::pair<std::string, Detail>>;

inline Detail integer(auto value) { return static_cast<std::int64_t>(value); }

struct Table {
  std::string name;
  std::vector<Details> rows;
};

struct LabelledStack {
  std::string role;     // the stack's key in the JSON report
  std::string caption;  // the line above the stack in the text report
  Stack stack;
  std::string owner;  // the module whose innermost frame the report points at
};

// Another stack that leads to the same site as a finding's first stack.
struct CallPath {
  Stack stack;
  std::string fingerprint;
};

struct Finding {
  int id = 0;
  const RuleEntry* rule = nullptr;
  Severity severity = Severity::error;
  Resource resource = Resource::unknown;
  std::uint64_t count = 1;
  std::optional<std::uint64_t> bytes;
  std::string owner;  // empty if the evidence does not say
  std::vector<std::string> devices;
  std::vector<int> ranks;
  std::vector<std::string> tests;  // those of a test suite's tests during which it arose
  std::string message;
  std::vector<std::string> explanation;
  std::string hint;
  std::vector<LabelledStack> stacks;  // the first stack gives the finding's site and fingerprint
  std::vector<CallPath> other_paths;
  std::string variant;  // keeps apart the different bugs that one rule can find at one site
  // A baseline with only `v1` fingerprints knows the finding by this severity, if that was lower.
  std::optional<Severity> severity_in_v1;
  Details details;
  std::vector<Table> tables;
  std::string fingerprint;
  std::optional<int> caused_by;
  bool suppressed = false;
  std::optional<Time> moment;  // where the HTML report's chart marks the finding
  std::vector<int> pids;       // of the processes that it is about
  std::vector<PeerQuestion> peers;
  bool is_urgent = false;  // the finding is printed in full while the session still runs

  // The engine links causes by these four.
  std::vector<std::uint64_t> addresses;  // where a crash struck, if the kernel had no name for that
  std::vector<ObjectId> objects;         // the objects that the finding is about
  std::vector<ObjectId> queues;          // the QPs whose work requests the finding is about
  Symptom symptom = Symptom::none;
};

inline void add_details(Finding& finding, const Details& more) {
  finding.details.insert(finding.details.end(), more.begin(), more.end());
}
// Returns null if the finding has no detail of that name.
const Detail* find_detail(const Finding& finding, std::string_view name);

// A fingerprint survives a rebuild, because it ignores addresses, lines, inlined frames and compilers'
// suffixes. Stored baselines hold fingerprints, so their definition must never change.
std::string fingerprint_of(const Finding& finding);
void set_fingerprints(Finding& finding);
// Returns the `v1` fingerprints that the finding may have had before stacks had Python frames.
std::vector<std::string> native_fingerprints(const Finding& finding);
// Returns the `v2` fingerprint, which is a hash of the `v1` fingerprint and the variant.
std::string fingerprint_with_variant(std::string_view fingerprint, std::string_view variant);

// Keeps one of the call paths that differ only in the interpreter's own frames.
void merge_python_paths(Finding& finding);
// Adds to `tests` those that the finding's Python frames name.
void add_python_tests(Finding& finding);

// Findings of one bug in one build have equal keys. A fingerprint would not do for that: it joins two lines
// of one function, and keeps two paths to one line apart.
std::string site_key(const Finding& finding);

// Drops the words that hold a digit, which are addresses, sizes and counts.
std::string without_numbers(std::string_view text);

// Returns a text such as "an address handle".
std::string one(Resource resource);

// Returns a text such as "40 ms", "3.2 s" or "5 min".
std::string duration_text(Time duration);

}  // namespace rdmasan
