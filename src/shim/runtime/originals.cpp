#include "shim/runtime/originals.hpp"

#include <dlfcn.h>
#include <link.h>

#include <string_view>

#include "shim/runtime/libraries.hpp"

namespace rdmasan::shim {
namespace {

std::array<std::atomic<AnyFunction>, api_rows.size()> originals;

void* look_up(void* handle, const ApiRow& row) {
  void* function = real_look_up(handle, row.name, row.version);
  return function != nullptr ? function : real_look_up(handle, row.name);
}

}  // namespace

void* symbol_in(const link_map& library, std::string_view name) {
  const ElfW(Sym)* symbols = nullptr;
  const char* strings = nullptr;
  const std::uint32_t* hashes = nullptr;
  const ElfW(Half)* versions = nullptr;
  for (const ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    const Word address = address_in(library, *entry);
    if (entry->d_tag == DT_SYMTAB) symbols = as<ElfW(Sym)>(address);
    if (entry->d_tag == DT_STRTAB) strings = as<char>(address);
    if (entry->d_tag == DT_GNU_HASH) hashes = as<std::uint32_t>(address);
    if (entry->d_tag == DT_VERSYM) versions = as<ElfW(Half)>(address);
  }
  if (symbols == nullptr || strings == nullptr || hashes == nullptr) return nullptr;
  std::uint32_t hash = 5381;
  for (const char c : name) hash = hash * 33 + static_cast<unsigned char>(c);
  const std::uint32_t bucket_count = hashes[0];
  const std::uint32_t first_symbol = hashes[1];
  const std::uint32_t* buckets = hashes + 4 + hashes[2] * (sizeof(ElfW(Addr)) / sizeof *hashes);
  for (std::uint32_t i = buckets[hash % bucket_count]; i != 0; ++i) {
    const bool is_current =
        symbols[i].st_shndx != SHN_UNDEF && (versions == nullptr || (versions[i] & 0x8000) == 0);
    if (is_current && name == strings + symbols[i].st_name)
      return as<void>(library.l_addr + symbols[i].st_value);
    if ((buckets[bucket_count + i - first_symbol] & 1) != 0) break;
  }
  return nullptr;
}

const link_map* module_at(const void* address) {
  Dl_info info;
  link_map* module = nullptr;
  return ::dladdr1(address, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0 ? module
                                                                                            : nullptr;
}

const link_map* shim_module() {
  const link_map* library = _r_debug.r_map;
  while (library != nullptr && library->l_ld != _DYNAMIC) library = library->l_next;
  return library;
}

void* symbol_after(const link_map* library, const char* name) {
  while (library != nullptr && (library = library->l_next) != nullptr) {
    if (void* symbol = symbol_in(*library, name)) return symbol;
  }
  return nullptr;
}

// The empty asm statements prevent tail calls, because RTLD_NEXT goes by the return address.
void* real_look_up(void* handle, const char* name) {
  void* symbol = next_dlsym.get()(handle, name);
  asm volatile("");
  return symbol;
}

void* real_look_up(void* handle, const char* name, const char* version) {
  void* symbol = next_dlvsym.get()(handle, name, version);
  asm volatile("");
  return symbol;
}

AnyFunction exported_original(Api api) {
  if (AnyFunction known = originals[static_cast<std::size_t>(api)].load(relaxed)) [[likely]]
    return known;
  const KeepErrno keep;
  const ApiRow& row = row_of(api);
  void* function = look_up(RTLD_NEXT, row);
  // RTLD_NEXT cannot see a library that was opened RTLD_LOCAL. The handle stays open, because the function is
  // used for the rest of the process.
  void* library = next_dlopen.get()(row.library().data(), RTLD_LAZY | RTLD_NOLOAD);
  // A Python wheel may bring its own copy of the library under another name.
  if (const link_map* copy =
          function == nullptr && library == nullptr ? verbs_library_with(row.name) : nullptr)
    library = next_dlopen.get()(copy->l_name, RTLD_LAZY | RTLD_NOLOAD);
  if (function == nullptr && library != nullptr) function = look_up(library, row);
  ::dlerror();
  return function == nullptr ? nullptr : offer_original(api, reinterpret_cast<AnyFunction>(function));
}

AnyFunction offer_original(Api api, AnyFunction function) {
  AnyFunction known = nullptr;
  return originals[static_cast<std::size_t>(api)].compare_exchange_strong(known, function, relaxed) ? function
                                                                                                    : known;
}

}  // namespace rdmasan::shim
