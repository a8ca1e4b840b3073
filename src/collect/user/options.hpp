#pragma once

#include <string>
#include <vector>

namespace rdmasan::user {

struct CollectorOptions {
  bool all_checks = true;
  bool lists_sites = false;
  int sweep_with_peer = 0;  // the pid of the sweep, if that has started a peer
  bool aborts_on_error = false;
  std::string shared_folder;                   // empty without --share
  std::vector<std::string> allowed_unwatched;  // globs of programs' names
  std::vector<std::string> faults;             // CALL[:N]
};

}  // namespace rdmasan::user
