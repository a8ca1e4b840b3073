#include "symbols/imported_calls.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>

#include <map>
#include <memory>

#include "cpu_code.hpp"

namespace rdmasan {
namespace {

class SymbolTable {
 public:
  SymbolTable(Elf* elf, std::size_t section)
      : elf_(elf), data_(elf_getdata(elf_getscn(elf, section), nullptr)) {
    GElf_Shdr header{};
    gelf_getshdr(elf_getscn(elf, section), &header);
    names_ = header.sh_link;
  }

  std::optional<GElf_Sym> at(std::size_t index) const {
    GElf_Sym symbol{};
    return gelf_getsym(data_, static_cast<int>(index), &symbol) != nullptr ? std::optional(symbol)
                                                                           : std::nullopt;
  }
  std::string name_of(const GElf_Sym& symbol) const {
    const char* name = elf_strptr(elf_, names_, symbol.st_name);
    return name != nullptr ? name : "";
  }
  // Returns the section's functions by address. Of two names for one, the kernel prints the first.
  std::map<std::uint64_t, std::string> functions_in(std::size_t section) const {
    std::map<std::uint64_t, std::string> functions;
    for (std::size_t i = 0; const auto symbol = at(i); ++i) {
      if (symbol->st_shndx == section && GELF_ST_TYPE(symbol->st_info) == STT_FUNC)
        functions.emplace(symbol->st_value, name_of(*symbol));
    }
    return functions;
  }

 private:
  Elf* elf_;
  Elf_Data* data_;
  std::size_t names_ = 0;
};

}  // namespace

std::vector<ImportedCall> imported_calls(const fs::path& module) {
  elf_version(EV_CURRENT);
  const UniqueFd file(::open(module.c_str(), O_RDONLY | O_CLOEXEC));
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(dwelf_elf_begin(file.get()), elf_end);
  std::vector<ImportedCall> calls;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header{}, code{};
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_RELA ||
        gelf_getshdr(elf_getscn(elf.get(), header.sh_info), &code) == nullptr ||
        (code.sh_flags & SHF_EXECINSTR) == 0)
      continue;
    const SymbolTable symbols(elf.get(), header.sh_link);
    const auto functions = symbols.functions_in(header.sh_info);
    GElf_Rela relocation{};
    for (int i = 0; gelf_getrela(elf_getdata(section, nullptr), i, &relocation) != nullptr; ++i) {
      const auto callee = symbols.at(GELF_R_SYM(relocation.r_info));
      auto caller = functions.upper_bound(relocation.r_offset);
      if (!callee || callee->st_shndx != SHN_UNDEF || caller-- == functions.begin()) continue;
      calls.push_back({symbols.name_of(*callee), caller->second,
                       cpu::end_of_call(relocation.r_offset, relocation.r_addend) - caller->first});
    }
  }
  return calls;
}

}  // namespace rdmasan
