#pragma once

#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "collect/kernel/layouts.hpp"

struct peek_bpf;

namespace rdmasan::kernel {

// Returns the value that lies at that offset of some copied memory, or 0 if the copy is too short.
template <class T = std::uint64_t>
T value_in(std::string_view bytes, std::uint64_t offset) {
  T value{};
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

// Reads the running kernel's structures, by their Layouts. It takes no lock and attaches
// nothing, so it cannot block or change the kernel, and it reads a bad pointer as nothing.
class KernelMemory {
 public:
  // Throws without root, BPF or layouts.
  explicit KernelMemory(KernelSymbols& symbols);

  // Both throw if the kernel has no such struct or field. A path is such as "attrs.max_qp".
  std::uint64_t offset(std::string_view type, std::string_view path) const;
  std::uint64_t size(std::string_view type) const;

  // Returns up to a page, which is valid until the next read, or nothing if it is not mapped.
  std::string_view read(std::uint64_t address, std::uint64_t bytes) const;
  template <class T = std::uint64_t>
  T field(std::uint64_t address, std::string_view type, std::string_view path) const {
    return value_in<T>(read(address + offset(type, path), sizeof(T)), 0);
  }
  // Returns nothing unless a name, such as a module's, lies at that address.
  std::optional<std::string> name_at(std::uint64_t address) const;

  // These return an address, or 0 if there is no such thing.
  std::uint64_t kobject_of(const fs::path& sysfs_folder) const;
  std::uint64_t task_of(pid_t thread) const;
  // Returns the words on a sleeping thread's kernel stack, innermost first.
  std::vector<std::uint64_t> stack_words(pid_t thread) const;
  // Returns false inside a PID namespace, where the kernel's numbers for processes are not ours.
  bool shares_pids() const;

 private:
  Layouts::Type find(std::string_view type) const;
  std::uint64_t inode_of(const fs::path& folder, UniqueFd& kept_open) const;

  std::unique_ptr<peek_bpf, void (*)(peek_bpf*)> program_;
  Layouts layouts_;
};

}  // namespace rdmasan::kernel
