#include "shim/runtime/libraries.hpp"

#include <algorithm>

#include "shim/runtime/originals.hpp"

namespace rdmasan::shim {

bool names_verbs_library(std::string_view file) {
  constexpr auto stems =
      std::to_array<std::string_view>({"libibverbs", "librdmacm", "libmlx5", "libefa", "libmlx4", "libhns",
                                       "libmana", "libionic", "libbnxt_re"});
  file.remove_prefix(file.rfind('/') + 1);
  return std::ranges::count(
             stems, std::string_view(file.data(), std::min(file.find_first_of(".-"), file.size()))) > 0;
}

bool is_in_rdma_core(const void* address) {
  const link_map* module = module_at(address);
  return module != nullptr && names_verbs_library(module->l_name);
}

const link_map* verbs_library_with(std::string_view symbol) {
  const link_map* found = nullptr;
  with_modules_fixed([&](std::uint64_t /*loads*/) {
    for (const link_map* module = _r_debug.r_map; module != nullptr && found == nullptr;
         module = module->l_next) {
      if (names_verbs_library(module->l_name) && symbol_in(*module, symbol) != nullptr) found = module;
    }
  });
  return found;
}

}  // namespace rdmasan::shim
