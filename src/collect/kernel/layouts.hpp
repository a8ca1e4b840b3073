#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

struct btf;

namespace rdmasan {
class KernelSymbols;
}

namespace rdmasan::kernel {

using Btf = std::unique_ptr<btf, void (*)(btf*)>;

// The types and functions of the kernel proper and of some of its modules. vmlinux describes the RDMA core's
// structures too, but a vendor's core that was built out of tree has others. So a module's own types win.
class Layouts {
 public:
  struct Source {
    std::string module;
    Btf types;
    bool is_from_dwarf = false;  // the module has no BTF, so fentry cannot probe it

    // A module's BTF continues that of the kernel proper. These are the ids that it adds.
    std::uint32_t first_id() const;
    std::uint32_t end_id() const;
  };

  struct Type {
    const btf* in;
    std::uint32_t id;
  };

  // The first source is the kernel proper's.
  explicit Layouts(std::vector<Source> sources);
  // Reads the running kernel's. It throws if one of the modules is loaded, and nothing describes it.
  static Layouts read(std::span<const char* const> modules, KernelSymbols& symbols);

  const std::vector<Source>& sources() const { return sources_; }
  // Returns the struct or enum of that name.
  std::optional<Type> find(std::string_view name) const;

  // Returns a BTF file with the kernel's layouts of the structs that `wanted` names, for libbpf to relocate
  // against. It throws if the kernel gives another value to an enumerator of `wanted`.
  std::string for_relocation(const btf* wanted) const;

 private:
  std::vector<Source> sources_;
  std::unordered_map<std::string_view, Type> by_name_;
};

}  // namespace rdmasan::kernel
