#pragma once

#include <string>

#include "shim/abi/protocol.hpp"

namespace rdmasan::user {

// CALL or CALL:N. Throws a Failure that lists the calls.
shim::Fault parse_fault(const std::string& text);

}  // namespace rdmasan::user
