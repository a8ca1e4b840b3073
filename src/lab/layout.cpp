#include "lab/layout.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"

namespace rdmasan::lab {
namespace {

fs::path beside_executable(const fs::path& relative) {
  const fs::path folder = own_executable().parent_path();
  for (const fs::path& prefix : {folder.parent_path(), folder}) {
    std::error_code ignored;
    if (fs::is_directory(prefix / relative, ignored)) return fs::canonical(prefix / relative);
  }
  throw Failure(fmt::format("there is no {} in or beside {}", relative.string(), folder.string()),
                "run rdmasan from its build folder, or install all of it with `cmake --install`");
}

}  // namespace

fs::path data_folder() { return beside_executable("share/rdmasan/lab"); }
fs::path guest_programs_folder() { return beside_executable("libexec/rdmasan"); }

}  // namespace rdmasan::lab
