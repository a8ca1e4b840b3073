#pragma once

#include <string>

#include "preload/protocol.hpp"

namespace rdmasan::user {

// CALL or CALL:N. Throws a Failure that lists the calls.
preload::Fault parse_fault(const std::string& text);

}  // namespace rdmasan::user
