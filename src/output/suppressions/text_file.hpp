#pragma once

#include "base/files.hpp"

namespace rdmasan {

// As UTF-8 without a BOM, however an editor has saved it. `what` names it in errors, such as "the baseline".
std::string read_text_file(const fs::path& path, std::string_view what, std::size_t max_mebibytes);

}  // namespace rdmasan
