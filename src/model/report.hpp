#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/event.hpp"
#include "model/finding.hpp"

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
};

// The judgement on a session, ready for any format.
struct Report {
  std::string kernel;
  std::vector<std::string> argv;
  std::optional<CommandEnded> command_end;
  bool timed_out = false;
  std::vector<std::string> incomplete_reasons;
  std::optional<std::string> not_observed;  // the reason
  bool bypassed = false;                    // RDMA was used, and not observed
  Observed observed;
  std::vector<Finding> findings;  // numbered from 1, each cause before what it caused

  std::vector<QueueLedger> queues;
  bool verbose = false;

  Verdict verdict() const;
  std::size_t count(Severity severity) const;  // unsuppressed
};

// Orders the findings, worst first with effects after their cause, then numbers and fingerprints them. Ids
// and `caused_by` need only agree with each other beforehand.
void arrange(std::vector<Finding>& findings);

// Adds the findings and counts of another session.
void merge(Report& report, Report other);

}  // namespace rdmasan
