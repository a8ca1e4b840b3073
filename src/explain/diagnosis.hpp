#pragma once

#include <optional>
#include <string>

#include "explain/operations.hpp"
#include "model/finding.hpp"

namespace rdmasan::explain {

// What a report means for those that come after it.
enum class Upset : std::uint8_t {
  none,
  oops,  // a task was killed, with whatever locks and references it held
  command_failed,
  device_failed,
  // These two are no findings. Their lines are added to that of the device's failure.
  device_detail,
  device_recovered
};

// The judgement of one report or line, from either reader.
struct Diagnosis {
  Finding finding;
  std::string key;       // equal for repeats
  std::string identity;  // equal for one record that was pasted twice. Empty if unknown
  std::optional<double> time;
  std::string doubt;  // why the log cannot be called clean, although this is only a note
  std::string line;   // to be quoted, if there is no stack to show

  // These relate it to other reports.
  Upset upset = Upset::none;
  std::string driver;   // empty if the report does not show it
  Operation operation;  // that which failed
};

}  // namespace rdmasan::explain
