#pragma once

#include <string_view>

#include "model/stack.hpp"

namespace rdmasan {

// Reads a line as faulthandler writes it: `  File "caf\xe9.py", line 3 in main`. Any text gives a frame.
Frame parse_traceback_line(std::string_view line);

}  // namespace rdmasan
