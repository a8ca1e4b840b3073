#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <set>
#include <span>

#include "symbols/program_symbols.hpp"

namespace rdmasan {

// The state of a thread at one moment.
struct ThreadCopy {
  std::span<const std::uint64_t> registers;  // by DWARF's numbers, with the program counter last
  std::uint64_t stack_pointer = 0;
  std::uint64_t stack_start = 0;  // the address of `stack`
  std::string_view stack;
};

// Unwinds copies of a running process's stacks with the call frame information of its files. It opens those
// through /proc and keeps them open, so they may be in a container, and may be deleted.
class ProcessStacks {
 public:
  explicit ProcessStacks(pid_t pid);

  // Equal call paths give the same Stack, which lasts as long as this object.
  const Stack& unwind(const ThreadCopy& thread);

 private:
  struct File {
    UniqueFd fd;
    LoadedModule module;
  };
  struct Mapped {
    std::uint64_t start = 0, end = 0;
    File* file = nullptr;
    bool operator==(const Mapped&) const = default;
  };
  // A path is known again by the return addresses on the stack, which is much quicker than unwinding.
  struct KnownPath {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> return_slots;  // the place of each, and its value
    const Stack* stack = nullptr;
  };
  struct Walk;

  void read_mappings();
  File* open_mapping(std::string_view range, std::string_view identity, std::string_view path);

  pid_t pid_;
  std::map<std::string, File, std::less<>> files_;  // by device and inode
  std::vector<Mapped> mapped_;
  std::chrono::steady_clock::time_point mappings_read_;
  std::shared_ptr<Dwfl> session_;
  std::shared_ptr<Walk> walk_;
  ProgramSymbols symbols_;
  // The key is the program counter, the return register and the stack pointer.
  std::map<std::array<std::uint64_t, 3>, std::vector<KnownPath>> known_;
  std::set<Stack> stacks_;
};

}  // namespace rdmasan
