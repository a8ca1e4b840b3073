#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/failure.hpp"

namespace rdmasan::lab {

// Lines of `key: value`, which describe a scenario or a bug. A key may repeat. Blank lines and `#` comments
// are skipped, and an indented line continues the one before it.
class Fields {
 public:
  Fields(std::string_view text, std::string origin, std::initializer_list<std::string_view> known_keys);

  std::vector<std::string> all(std::string_view key) const;
  std::vector<std::string> words(std::string_view key) const;
  std::string optional(std::string_view key, std::string_view fallback = {}) const;
  std::string required(std::string_view key) const;
  Failure mistake(std::string_view what) const;

 private:
  std::string origin_;
  std::vector<std::pair<std::string, std::string>> fields_;
};

}  // namespace rdmasan::lab
