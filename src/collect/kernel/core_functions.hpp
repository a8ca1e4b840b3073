#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/unique_fd.hpp"

struct btf;

namespace rdmasan::kernel {

// The functions that the BTF of the kernel proper and of the probed modules describes. libbpf could look them
// up too, but it searches the whole kernel again for each probe, which takes many seconds under emulation.
class CoreFunctions {
 public:
  struct Function {
    int btf_fd;
    std::uint32_t type_id;
  };

  CoreFunctions();

  std::optional<Function> find(std::string_view name) const;
  // Returns the index of the function's first argument of that type, or -1.
  int argument_of_type(std::string_view function, std::string_view type) const;
  // Returns the names of the RDMA core's functions, and of the types of object that restrack knows.
  std::vector<std::string_view> rdma_names() const;

 private:
  struct Types {
    UniqueFd fd;
    std::unique_ptr<btf, void (*)(btf*)> parsed;
  };

  void add(std::uint32_t btf_id);

  std::vector<Types> types_;
  std::vector<std::string_view> restrack_types_;
  std::vector<std::pair<std::string_view, Function>> functions_;
};

}  // namespace rdmasan::kernel
