#pragma once

#include <map>

#include "output/suppressions/suppressions.hpp"

namespace rdmasan {

// What the user has said not to fail on: suppression files and baselines.
class KnownFindings {
 public:
  KnownFindings(const std::vector<fs::path>& suppression_files, const std::vector<fs::path>& baselines);

  // Marks them as suppressed, and counts the hits.
  void apply(Report& report) const;

 private:
  struct Known {
    Severity severity{};
    std::string message;  // without its numbers
  };

  struct Baseline {
    std::string file;
    std::multimap<std::string, Known> findings;  // by fingerprint, of either kind

    bool has(const Finding& finding) const;
  };

  static Baseline read_baseline(const fs::path& path);
  // Its place among the suppressions, with the baselines after those.
  std::optional<std::size_t> first_match(const Finding& finding) const;

  std::vector<Suppression> suppressions_;
  std::vector<Baseline> baselines_;
};

}  // namespace rdmasan
