#pragma once

#include "base/files.hpp"

// Where the lab's own files are, in an installation or a build folder.
namespace rdmasan::lab {

fs::path data_folder();            // guest scripts, scenarios and bugs
fs::path guest_programs_folder();  // programs that only a guest runs

}  // namespace rdmasan::lab
