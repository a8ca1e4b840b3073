#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/event.hpp"
#include "model/finding.hpp"
#include "model/history.hpp"

namespace rdmasan {

enum class Verdict : std::uint8_t { clean, not_observed, incomplete, findings };

std::string_view to_string(Verdict verdict);

struct Observed {
  std::uint64_t created = 0;
  std::uint64_t destroyed = 0;
  std::uint64_t preexisting = 0;
  std::uint64_t lost_events = 0;
  std::vector<std::string> unchecked;
};

struct QueueLedger {
  std::string device;
  std::string owner;
  std::uint32_t number = 0;
  bool destroyed = false;
  QueueCounted counts;
  std::optional<int> rank;
};

struct LiveObject {
  ObjectId id{};
  Resource resource{};
  std::string owner;
  std::string device;
  std::string site;         // the owner's function that made it
  std::optional<Time> age;  // nothing if it is older than the session
  std::uint64_t bytes = 0;
  std::vector<std::pair<Resource, ObjectId>> parents;
  std::optional<int> rank;
};

// The ranks of a cluster job.
struct Job {
  int size = 0;
  std::vector<int> missing;
  std::vector<int> killed;  // or with a trace that has no end
};

// One line of a suppression file, or a whole baseline.
struct SuppressionUse {
  std::string file;
  std::size_t line = 0;  // 0 for a baseline
  std::string text;
  std::uint64_t hits = 0;
};

// Of a table in a report.
inline constexpr std::size_t max_rows = 10'000;

// The judgement on a session, ready for any format.
struct Report {
  std::string kernel;
  std::vector<std::string> argv;
  std::optional<CommandEnded> command_end;
  bool timed_out = false;
  std::vector<std::string> incomplete_reasons;  // all that was not seen and could hide a finding
  std::optional<std::string> not_observed;      // the reason
  bool bypassed = false;                        // RDMA was used, and not observed
  Observed observed;
  std::vector<Finding> findings;  // numbered from 1, each cause before what it caused

  std::vector<QueueLedger> queues;
  std::vector<LiveObject> alive;  // a sample, if there are more than `max_rows`
  History history;
  std::optional<Job> job;
  std::vector<SuppressionUse> suppressions;

  // The one place that decides it. Every format, and the exit code, go by this.
  Verdict verdict() const;
  // "the command exited with 1". Empty unless it failed.
  std::string command_failure() const;
  std::size_t count(Severity severity) const;  // unsuppressed
};

// Orders the findings, worst first with effects after their cause, then numbers and fingerprints them. Ids
// and `caused_by` need only agree with each other beforehand.
void arrange(std::vector<Finding>& findings);

// Joins those findings from `first` on that differ only in outer frames. None of them may have a cause yet.
void fold_repeats(std::vector<Finding>& findings, std::size_t first);

// Adds the findings and counts of another session. A finding that other ranks have too is folded into theirs.
void merge(Report& report, Report other);

// "rank 3", "ranks 0-2, 5". They must be in order.
std::string ranks_text(const std::vector<int>& ranks);

}  // namespace rdmasan
