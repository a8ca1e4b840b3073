#include "base/failure.hpp"

#include <cstdio>
#include <cstring>

#include "base/text.hpp"

namespace rdmasan {

Failure system_failure(std::string_view action, std::string remedy, int error) {
  return {std::string(action) + ": " + std::strerror(error), std::move(remedy)};
}

void say(std::string_view message) {
  std::string text = "rdmasan: ";
  for (const std::string_view line : split(message, '\n')) text += printable(line) + '\n';
  std::fputs(text.c_str(), stderr);
}

}  // namespace rdmasan
