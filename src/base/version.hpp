#pragma once

#include <string_view>

namespace rdmasan {

inline constexpr std::string_view version = RDMASAN_VERSION;

}  // namespace rdmasan
