#pragma once

#include <map>

#include "known/suppressions.hpp"

namespace rdmasan {

// What the user has said not to fail on: suppression files and baselines.
class KnownFindings {
 public:
  KnownFindings(const std::vector<fs::path>& suppression_files, const std::vector<fs::path>& baselines);

  // Marks them as suppressed, and counts the hits.
  void apply(Report& report) const;

 private:
  struct Baseline {
    std::string file;
    std::map<std::string, Severity> findings;  // by fingerprint
  };

  static Baseline read_baseline(const fs::path& path);

  std::vector<Suppression> suppressions_;
  std::vector<Baseline> baselines_;
};

}  // namespace rdmasan
