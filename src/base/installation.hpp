#pragma once

#include "base/files.hpp"

namespace rdmasan {

// Finds a file such as "lib/rdmasan/…" relative to our executable, in a build folder or under any prefix.
fs::path installed_file(const fs::path& relative);

}  // namespace rdmasan
