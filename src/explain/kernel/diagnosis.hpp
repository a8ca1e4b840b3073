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

// The value of a finding's "symptom" figure, by which a session finds its cause.
namespace symptom {
inline constexpr std::string_view leftovers = "leftovers";  // found when a device or module went
inline constexpr std::string_view teardown = "teardown";
inline constexpr std::string_view blocked = "blocked";
}  // namespace symptom

struct Diagnosis {
  Finding finding;       // of one record
  std::string key;       // equal for repeats
  std::string identity;  // equal for one record that was pasted twice. Empty if unknown
  std::optional<double> time;
  bool is_leftover = false;
  std::string doubt;  // why the log cannot be called clean, although this is only a note
};

// Nothing if the record is no report at all, such as an idle task's stack.
std::optional<Diagnosis> diagnose(const Record& record, Origin origin);

}  // namespace rdmasan::explain
