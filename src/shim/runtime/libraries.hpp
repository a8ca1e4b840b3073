#pragma once

#include <link.h>

#include <string_view>

// Recognising the libraries of rdma-core among the program's modules.
namespace rdmasan::shim {

// Calls `work` while no other thread can add a module to the list or unmap one. Its argument counts the
// modules that have ever been loaded.
template <class Work>
void with_modules_fixed(Work work) {
  ::dl_iterate_phdr(
      [](dl_phdr_info* first, std::size_t, void* data) {
        (*static_cast<Work*>(data))(first->dlpi_adds);
        return 1;
      },
      &work);
}

// `file` is a path or a soname. A copy that auditwheel has renamed, such as libmlx5-0a1b2c3d.so.1, counts
// too.
bool names_verbs_library(std::string_view file);
bool is_in_rdma_core(const void* address);
// Returns the loaded library of rdma-core that defines the symbol, or null.
const link_map* verbs_library_with(std::string_view symbol);

}  // namespace rdmasan::shim
