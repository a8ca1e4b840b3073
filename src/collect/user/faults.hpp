#pragma once

#include <string>

#include "shim/abi/protocol.hpp"

namespace rdmasan::user {

// Parses --fail's CALL or CALL:N. For an unknown call, it throws a Failure that lists the valid ones.
shim::Fault parse_fault(const std::string& text);

}  // namespace rdmasan::user
