#pragma once

#include <map>
#include <optional>
#include <vector>

#include "symbols/elf_file.hpp"
#include "symbols/file_identity.hpp"

namespace rdmasan {

// A program or library, as one process has loaded it.
struct LoadedModule {
  std::string name;  // empty for code with no file
  FileIdentity identity;
  std::vector<fs::path> files;  // where that build may be found
  std::weak_ptr<const RootFolder>
      root;  // the process's container, in which the first of those is tried first
};

struct ReturnAddress {
  const LoadedModule* module;
  std::uint64_t offset = 0;
};

// Puts the stacks of user processes into words. It reads only files, so the processes may be gone. A file of
// another build is never used, whatever its path.
class ProgramSymbols {
 public:
  // Without the C library's frames below main or a thread's function.
  Stack resolve(std::vector<ReturnAddress> addresses);

 private:
  struct Build {
    std::optional<ElfFile> file;
    std::map<std::uint64_t, Stack> frames;  // by offset
  };

  static Stack describe(Build& build, const ReturnAddress& address);

  std::map<std::pair<std::string, FileIdentity>, Build> builds_;
};

}  // namespace rdmasan
