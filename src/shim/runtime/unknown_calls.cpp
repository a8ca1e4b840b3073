#include "shim/runtime/unknown_calls.hpp"

#include <span>

#include "shim/abi/unwrapped_calls.hpp"
#include "shim/runtime/channel.hpp"
#include "shim/runtime/libraries.hpp"
#include "shim/runtime/originals.hpp"

namespace rdmasan::shim {
namespace {

std::uint64_t loads_looked_at = 0;  // the dynamic linker's lock guards this

// Returns null if the module has no such entry.
const ElfW(Dyn) * dynamic_entry(const link_map& module, ElfW(Sxword) tag) {
  const ElfW(Dyn)* entry = module.l_ld;
  while (entry != nullptr && entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
  return entry != nullptr && entry->d_tag == tag ? entry : nullptr;
}

template <class Item>
const Item* dynamic_table(const link_map& module, ElfW(Sxword) tag) {
  const ElfW(Dyn)* entry = dynamic_entry(module, tag);
  return entry != nullptr ? as<Item>(address_in(module, *entry)) : nullptr;
}

// A provider's imports are rdma-core's private interface, which makes objects only on behalf of a verb.
bool is_client_of_verbs(const link_map& module, const char* strings) {
  if (names_verbs_library(module.l_name) || std::strstr(module.l_name, "-rdmav") != nullptr) return false;
  for (const ElfW(Dyn)* entry = module.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED && names_verbs_library(strings + entry->d_un.d_val)) return true;
  }
  return false;
}

// The symbol table does not give its own length, so the imports are found through the relocations.
void look_at_imports(const link_map& module) {
  const auto* symbols = dynamic_table<ElfW(Sym)>(module, DT_SYMTAB);
  const auto* strings = dynamic_table<char>(module, DT_STRTAB);
  if (symbols == nullptr || strings == nullptr || !is_client_of_verbs(module, strings)) return;
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    const auto* first = dynamic_table<ElfW(Rela)>(module, table);
    const ElfW(Dyn)* bytes = dynamic_entry(module, size);
    if (first == nullptr || bytes == nullptr) continue;
    for (const ElfW(Rela) & relocation : std::span(first, bytes->d_un.d_val / sizeof *first)) {
      const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_shndx == SHN_UNDEF && symbol.st_name != 0) emit_if_unknown_call(strings + symbol.st_name);
    }
  }
}

}  // namespace

void emit_if_unknown_call(const char* name) {
  const std::string_view call = name;
  if (!is_named_for_lifecycle(call) || std::ranges::count(unwrapped_calls, call, &UnwrappedCall::name) > 0 ||
      std::ranges::any_of(api_rows,
                          [&](const ApiRow& row) { return row.version != nullptr && call == row.name; }))
    return;
  const KeepErrno keep;
  if (session() == nullptr || verbs_library_with(call) == nullptr) return;
  UnknownCallRecord record;
  copy_text(record.name, name);
  send_anonymously(record.head, sizeof record);
}

void emit_unknown_imports() {
  const NoCancel no_cancel;
  with_modules_fixed([](std::uint64_t loads) {
    if (std::exchange(loads_looked_at, loads) == loads) return;
    for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next)
      look_at_imports(*module);
  });
}

}  // namespace rdmasan::shim
