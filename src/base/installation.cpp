#include "base/installation.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"

namespace rdmasan {

fs::path installed_file(const fs::path& relative) {
  const fs::path folder = own_executable().parent_path();
  for (const fs::path& prefix : {folder, folder.parent_path()}) {
    std::error_code ignored;
    if (fs::exists(prefix / relative, ignored)) return fs::canonical(prefix / relative);
  }
  throw Failure(fmt::format("there is no {} in or beside {}", relative.string(), folder.string()),
                "run rdmasan from its build folder, or install all of it with `cmake --install`");
}

}  // namespace rdmasan
