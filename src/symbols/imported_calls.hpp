#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace rdmasan {

struct ImportedCall {
  std::string callee;
  std::string caller;
  std::uint64_t offset = 0;  // of the return address, within the caller
};

// Lists the calls that a kernel module's code makes to the rest of the kernel, from its relocations. The file
// may be compressed. The list is empty if it cannot be read.
std::vector<ImportedCall> imported_calls(const fs::path& module);

}  // namespace rdmasan
