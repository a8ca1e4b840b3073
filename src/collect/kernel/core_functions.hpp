#pragma once

#include "base/unique_fd.hpp"
#include "collect/kernel/layouts.hpp"

namespace rdmasan::kernel {

// The functions of the kernel proper and of the probed modules. libbpf could look them up too, but it
// searches the whole kernel again for each probe, which takes many seconds under emulation.
class CoreFunctions {
 public:
  struct Function {
    const Layouts::Source* source;
    int btf_fd;  // the kernel's own copy of that source, or -1 if it has none
    std::uint32_t type_id;
  };

  explicit CoreFunctions(KernelSymbols& symbols);

  const Layouts& layouts() const { return layouts_; }
  std::optional<Function> find(std::string_view name) const;
  // Returns the index of the function's first argument of that type, or -1.
  int argument_of_type(std::string_view function, std::string_view type) const;
  // Returns the names of the RDMA core's functions, and of the types of object that restrack knows.
  std::vector<std::string_view> rdma_names() const;
  std::vector<std::string> modules_without_btf() const;

 private:
  Layouts layouts_;
  std::vector<UniqueFd> btf_fds_;
  std::vector<std::pair<std::string_view, Function>> functions_;
};

}  // namespace rdmasan::kernel
