#pragma once

#include "collect/kernel/layouts.hpp"

struct Dwarf;

namespace rdmasan::kernel {

// Returns as BTF the layouts of all the structs and enums that the DWARF names, and these functions without
// their prototypes. Every pointer in it is a void pointer.
Btf types_from_dwarf(Dwarf* dwarf, const std::vector<std::string_view>& functions);

}  // namespace rdmasan::kernel
