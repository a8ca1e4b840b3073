#pragma once

#include <map>

#include "output/suppressions/suppression_index.hpp"

namespace rdmasan {

// Holds the suppression files and baselines, which name the findings that must not fail a run.
class KnownFindings {
 public:
  KnownFindings(const std::vector<fs::path>& suppression_files, const std::vector<fs::path>& baselines);

  // Marks the known findings as suppressed, and counts the hits of each suppression and baseline.
  void apply(Report& report) const;

 private:
  struct Known {
    Severity severity{};
    std::string message;  // as `without_numbers` returns it
  };

  struct Baseline {
    std::string file;
    std::multimap<std::string, Known> findings;  // the key is a `v1` or a `v2` fingerprint

    bool has(const Finding& finding) const;
  };

  static Baseline read_baseline(const fs::path& path);
  // Returns the index of the first entry that matches. The baselines are numbered after the suppressions.
  std::optional<std::size_t> first_match(const Finding& finding) const;

  std::vector<Suppression> suppressions_;
  SuppressionIndex index_;
  std::vector<Baseline> baselines_;
};

}  // namespace rdmasan
