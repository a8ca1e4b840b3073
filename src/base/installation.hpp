#pragma once

#include "base/files.hpp"

namespace rdmasan {

// A file of ours, such as "lib/rdmasan/…", found from the executable: in a build folder or under any prefix.
fs::path installed_file(const fs::path& relative);

}  // namespace rdmasan
