#include "lab/layout.hpp"

#include "base/installation.hpp"

namespace rdmasan::lab {

fs::path data_folder() { return installed_file("share/rdmasan/lab"); }
fs::path guest_programs_folder() { return installed_file("libexec/rdmasan"); }

}  // namespace rdmasan::lab
