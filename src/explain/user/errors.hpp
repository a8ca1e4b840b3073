#pragma once

#include <string_view>

namespace rdmasan::explain {

// Returns the errno that the text gives by its description, name or number, or 0.
int error_in(std::string_view text);

// Returns whether the text begins with an errno's description.
bool starts_with_error(std::string_view text);

}  // namespace rdmasan::explain
