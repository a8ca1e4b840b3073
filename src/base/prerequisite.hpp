#pragma once

#include <string>

namespace rdmasan {

// One line of `rdmasan doctor`.
struct Prerequisite {
  std::string name;
  bool met = false;
  bool required = true;
  std::string detail;  // what was found, or the remedy
};

}  // namespace rdmasan
