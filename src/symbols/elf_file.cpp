#include "symbols/elf_file.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <cstdlib>

namespace rdmasan {
namespace {

// The standard search would also ask debuginfod servers, and nobody expects a sanitizer to use the network.
const Dwfl_Callbacks callbacks{.find_elf = dwfl_build_id_find_elf,
                               .find_debuginfo = dwfl_build_id_find_debuginfo,
                               .section_address = dwfl_offline_section_address};

Dwarf_Word number(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return value;
}

std::string tidy_path(const char* file) {
  return file == nullptr ? "" : fs::path(file).lexically_normal().string();
}

// The inlined calls below `scope` that cover the address, outermost first.
bool find_inlined(Dwarf_Die scope, Dwarf_Addr address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die die;
  for (int end = dwarf_child(&scope, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_namespace && find_inlined(die, address, calls)) return true;
    const bool has_code =
        tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
    if (!has_code || dwarf_haspc(&die, address) <= 0) continue;
    if (tag == DW_TAG_inlined_subroutine) calls.push_back(die);
    find_inlined(die, address, calls);
    return true;
  }
  return false;
}

}  // namespace

std::optional<ElfFile> ElfFile::open(const fs::path& path) {
  ElfFile file;
  file.session_.reset(dwfl_begin(&callbacks), dwfl_end);
  file.module_ = dwfl_report_offline(file.session_.get(), path.filename().c_str(), path.c_str(), -1);
  if (file.module_ == nullptr || dwfl_report_end(file.session_.get(), nullptr, nullptr) != 0)
    return std::nullopt;
  return file;
}

std::string ElfFile::build_id() const {
  const unsigned char* bits = nullptr;
  GElf_Addr address = 0;
  const int size = dwfl_module_build_id(module_, &bits, &address);
  return size > 0 ? std::string(reinterpret_cast<const char*>(bits), size) : std::string();
}

bool ElfFile::has_lines() const {
  Dwarf_Addr bias = 0;
  return dwfl_module_getdwarf(module_, &bias) != nullptr;
}

std::optional<std::uint64_t> ElfFile::address_of(const std::string& function, std::uint64_t size) {
  if (functions_.empty()) {
    for (int i = 0, count = dwfl_module_getsymtab(module_); i < count; ++i) {
      GElf_Sym symbol;
      GElf_Addr address = 0;
      const char* name = dwfl_module_getsym_info(module_, i, &symbol, &address, nullptr, nullptr, nullptr);
      if (name == nullptr || GELF_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
      const auto [entry, is_new] = functions_.try_emplace({name, symbol.st_size}, address);
      if (!is_new) entry->second.reset();
    }
  }
  // The kernel's size runs to the next symbol, so it includes the padding.
  constexpr std::uint64_t most_padding = 64;
  const auto first = functions_.lower_bound({function, size - std::min(size, most_padding)});
  const auto end = functions_.upper_bound({function, size});
  return first != end && std::next(first) == end ? first->second : std::nullopt;
}

Stack ElfFile::expand(const Frame& frame, std::uint64_t address) const {
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = dwfl_module_addrdie(module_, address, &bias);
  Dwarf_Line* row = unit != nullptr ? dwarf_getsrc_die(unit, address - bias) : nullptr;
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return {frame};
  std::string file = tidy_path(dwarf_linesrc(row, nullptr, nullptr));

  std::vector<Dwarf_Die> calls;
  find_inlined(*unit, address - bias, calls);
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  Stack frames;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    const char* name = dwarf_diename(&*call);
    frames.push_back({.function = name != nullptr ? name : "",
                      .module = frame.module,
                      .file = file,
                      .line = static_cast<std::uint32_t>(line),
                      .inlined = true});
    file = tidy_path(dwarf_filesrc(files, number(*call, DW_AT_call_file), nullptr, nullptr));
    line = static_cast<int>(number(*call, DW_AT_call_line));
  }
  frames.push_back(frame);
  frames.back().file = file;
  frames.back().line = line;
  return frames;
}

}  // namespace rdmasan
