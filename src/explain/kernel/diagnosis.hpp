#pragma once

#include <optional>

#include "explain/diagnosis.hpp"
#include "explain/kernel/record.hpp"

namespace rdmasan::explain {

enum class Origin : std::uint8_t {
  pasted,
  own_session  // of `watch` or `lab`, where a crash counts whatever its frames
};

// Nothing if the record is no report at all, such as an idle task's stack.
std::optional<Diagnosis> diagnose(const Record& record, Origin origin);

}  // namespace rdmasan::explain
