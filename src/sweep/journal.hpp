#pragma once

#include <set>

#include "base/files.hpp"

namespace rdmasan::sweep {

// The file of --resume. Its first line names the workload, and each other line a trial that found nothing.
class Journal {
 public:
  // With an empty path nothing is kept. Throws if the file is there, and is not of this workload.
  Journal(const fs::path& path, const std::string& workload);

  bool has(const std::string& fault) const { return faults_.contains(fault); }
  void add(const std::string& line);

 private:
  fs::path path_;
  UniqueFd file_;
  std::set<std::string, std::less<>> faults_;
};

}  // namespace rdmasan::sweep
