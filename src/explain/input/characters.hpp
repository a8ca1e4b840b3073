#pragma once

#include <string>
#include <string_view>

namespace rdmasan::explain {

// Appends the line in printable ASCII, without colour codes, typography, Markdown's bold, and the escapes of
// HTML, JSON and syslog. A line break that was escaped comes back as '\n'.
void append_plain_characters(std::string& plain, std::string_view line);

}  // namespace rdmasan::explain
