#pragma once

#include <map>
#include <optional>
#include <vector>

#include "symbols/elf_file.hpp"

namespace rdmasan {

struct ReturnAddress {
  std::string module;  // empty for code with no file
  fs::path file;
  std::uint64_t offset = 0;
};

// Puts the stacks of user processes into words. It reads only files, so the processes may be gone.
class ProgramSymbols {
 public:
  // Without the C library's frames below main or a thread's function.
  Stack resolve(std::vector<ReturnAddress> addresses);

 private:
  std::map<fs::path, std::optional<ElfFile>> files_;
  std::map<std::pair<fs::path, std::uint64_t>, Stack> frames_;
};

}  // namespace rdmasan
