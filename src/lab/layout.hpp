#pragma once

#include "base/files.hpp"

// Where the lab's own files are, in an installation or a build folder.
namespace rdmasan::lab {

inline fs::path data_folder() { return installed_file("share/rdmasan/lab"); }  // scripts, scenarios and bugs
inline fs::path guest_programs_folder() { return installed_file("libexec/rdmasan"); }

}  // namespace rdmasan::lab
