#pragma once

#include <string>
#include <string_view>

namespace rdmasan::explain {

// The line in printable ASCII, without colour codes, typography, Markdown's bold, and the escapes of HTML,
// JSON and syslog. A line break that was escaped comes back as '\n'.
std::string plain_characters(std::string_view line);

}  // namespace rdmasan::explain
