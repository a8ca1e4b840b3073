#include "session/file_patterns.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "base/launcher.hpp"

namespace rdmasan {

std::string host_name() {
  utsname name{};
  ::uname(&name);
  return name.nodename;
}

fs::path expand_pattern(std::string_view pattern) {
  std::string path;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    switch (pattern[i] == '%' && i + 1 < pattern.size() ? pattern[i + 1] : '\0') {
      case 'h': path += host_name(); break;
      case 'p': path += std::to_string(::getpid()); break;
      case 'r': path += std::to_string(std::max(launcher_rank().rank, 0)); break;
      case '%': path += '%'; break;
      default: path += pattern[i]; continue;
    }
    ++i;
  }
  return path;
}

}  // namespace rdmasan
