#pragma once

#include <string>
#include <vector>

namespace rdmasan::user {

struct CollectorOptions {
  bool all_checks = true;
  bool lists_sites = false;
  bool aborts_on_error = false;
  std::vector<std::string> allowed_unwatched;  // globs of programs' names
  std::vector<std::string> faults;             // CALL[:N]
};

}  // namespace rdmasan::user
