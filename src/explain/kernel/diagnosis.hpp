#pragma once

#include <optional>
#include <string>

#include "explain/kernel/record.hpp"
#include "model/finding.hpp"

namespace rdmasan::explain {

enum class Origin : std::uint8_t {
  pasted,
  own_session  // of `watch` or `lab`, where a crash counts whatever its frames
};

struct Diagnosis {
  Finding finding;       // of one record
  std::string key;       // equal for repeats
  std::string identity;  // equal for one record that was pasted twice. Empty if unknown
  std::optional<double> time;
  std::string doubt;  // why the log cannot be called clean, although this is only a note
};

// Nothing if the record is no report at all, such as an idle task's stack.
std::optional<Diagnosis> diagnose(const Record& record, Origin origin);

}  // namespace rdmasan::explain
