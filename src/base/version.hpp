#pragma once

#include <string_view>

namespace rdmasan {

extern const std::string_view version;

}  // namespace rdmasan
