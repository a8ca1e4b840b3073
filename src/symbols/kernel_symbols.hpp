#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "symbols/elf_file.hpp"

namespace rdmasan {

// A frame as the kernel prints it: "function+0x1a/0x2b0 [module]".
struct KernelFrame {
  std::string function;
  std::string module;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  static std::optional<KernelFrame> parse(std::string_view text);
};

// Drops the frames of BPF programs, of their trampolines, and of the function that only serves as a hook.
std::vector<KernelFrame> without_tracing(const std::vector<std::string_view>& printed);

// Adds files, lines and inlined frames to kernel stacks, if it finds the running build's debug information.
class KernelSymbols {
 public:
  KernelSymbols(std::string release, const std::vector<fs::path>& debug_folders);

  Stack resolve(const std::vector<KernelFrame>& frames);
  // The next module of that name may be another build.
  void module_loaded(const std::string& module);
  // Returns the module's file with debug information, but only if its build id is that of the loaded module.
  ElfFile* file_of_loaded(const std::string& module);

 private:
  struct Module {
    std::string build_id;
    bool searched = false;
    std::optional<ElfFile> file;
  };

  ElfFile* debug_file(const std::string& module);
  std::vector<fs::path> candidates(const std::string& module);

  std::string release_;
  std::multimap<std::string, fs::path> users_files_;
  std::map<std::string, Module> modules_;
};

}  // namespace rdmasan
