#include "symbols/elf_file.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "symbols/file_identity.hpp"

namespace rdmasan {
namespace {

constexpr std::uint64_t max_padding = 64;  // in bytes, after a function

std::string build_id_of(Dwfl_Module* module) {
  const unsigned char* bits = nullptr;
  GElf_Addr address = 0;
  const int size = dwfl_module_build_id(module, &bits, &address);
  return size > 0 ? std::string(reinterpret_cast<const char*>(bits), size) : std::string();
}

std::vector<fs::path> places_of_link(const fs::path& folder, const char* link) {
  if (link == nullptr) return {};
  return {folder / link, folder / ".debug" / link, "/usr/lib/debug" / folder.relative_path() / link};
}

fs::path place_of_build_id(std::string_view id) {
  std::string digits;
  for (const unsigned char byte : id) digits += fmt::format("{:02x}", byte);
  return fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", digits.substr(0, 2), digits.substr(2));
}

int open_source(ElfSources& sources, const fs::path& path, const RootFolder* root, char** found) {
  const int fd = ::open(sources.add(path, root).c_str(), O_RDONLY | O_CLOEXEC);
  if (fd >= 0) *found = ::strdup(path.c_str());
  return fd;
}

int open_debug_file(Dwfl_Module* module, ElfSources& sources, const std::vector<fs::path>& places,
                    const std::shared_ptr<const RootFolder>& root, char** found) {
  for (const fs::path& path : places) {
    const auto candidate = ElfFile::open(path, root);
    if (candidate && candidate->stamp() != sources.stamps.front().second &&
        candidate->build_id() == build_id_of(module))
      return open_source(sources, path, root.get(), found);
  }
  return -1;
}

int find_in_container(Dwfl_Module* module, ElfSources& sources, const char* link, char** found) {
  const auto root = sources.root.lock();
  if (!root) return -1;
  // Once libdw has the debug file, it asks for the one that dwz has made of what several such files share.
  Dwarf_Addr bias = 0;
  dwfl_module_info(module, nullptr, nullptr, nullptr, &bias, nullptr, nullptr, nullptr);
  if (bias != static_cast<Dwarf_Addr>(-1))
    return link != nullptr && link[0] == '/' ? open_source(sources, link, root.get(), found) : -1;
  std::vector<fs::path> places = places_of_link(sources.path.parent_path(), link);
  if (const std::string id = build_id_of(module); !id.empty()) places.push_back(place_of_build_id(id));
  return open_debug_file(module, sources, places, root, found);
}

// By build id, then in the container, then by .gnu_debuglink. The standard search would also ask debuginfod
// servers, and events must not wait for a download.
int find_debug_file(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base, const char* file,
                    const char* link, GElf_Word checksum, char** found) {
  ElfSources& sources = *static_cast<ElfSources*>(*data);
  int fd = dwfl_build_id_find_debuginfo(module, data, name, base, file, link, checksum, found);
  if (fd < 0) fd = find_in_container(module, sources, link, found);
  if (fd >= 0 || file == nullptr) return fd;
  std::error_code ignored;
  return open_debug_file(module, sources, places_of_link(fs::canonical(file, ignored).parent_path(), link),
                         {}, found);
}

// libdw maps its files, and a `cp` over one cuts the mapping short. Zeroes in its place let the read end, and
// `is_intact` then has the result thrown away.
void survive_cut_files() {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int signal, siginfo_t* info, void*) {
    const auto page = static_cast<std::uintptr_t>(::getpagesize());
    void* start = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(info->si_addr) / page * page);
    if (info->si_code == BUS_ADRERR &&
        ::mmap(start, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == start)
      return;
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  };
  ::sigaction(SIGBUS, &action, nullptr);
}

const Dwfl_Callbacks callbacks{.find_elf = dwfl_build_id_find_elf,
                               .find_debuginfo = find_debug_file,
                               .section_address = dwfl_offline_section_address};

std::string demangled(const char* name) {
  if (name == nullptr) return "";
  const std::unique_ptr<char, void (*)(void*)> plain(
      std::string_view(name).starts_with("_Z") ? abi::__cxa_demangle(name, nullptr, nullptr, nullptr)
                                               : nullptr,
      std::free);
  return plain ? plain.get() : std::string(name, std::strcspn(name, "@"));
}

std::string name_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* mangled = dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  return demangled(mangled != nullptr ? mangled : dwarf_diename(&function));
}

Dwarf_Die* unit_at(Dwfl_Module* module, Dwarf_Addr address, Dwarf_Addr& bias) {
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  if (unit != nullptr && dwarf_haspc(unit, address - bias) > 0) return unit;
  // clang writes no table of address ranges.
  for (unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (dwarf_haspc(unit, address - bias) > 0) break;
  }
  return unit;
}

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

fs::path ElfSources::add(const fs::path& file, const RootFolder* container) {
  fs::path readable = file;
  if (container != nullptr) {
    UniqueFd fd = container->open(file);
    if (!fd) return {};
    readable = path_of(held.emplace_back(std::move(fd)));
  }
  stamps.emplace_back(readable, stamp_of(readable.c_str()));
  return readable;
}

std::optional<ElfFile> ElfFile::open(const fs::path& path, const std::shared_ptr<const RootFolder>& root) {
  static std::once_flag once;
  std::call_once(once, survive_cut_files);
  ElfFile file;
  *file.sources_ = {path, root};
  const fs::path readable = file.sources_->add(path, root.get());
  if (readable.empty()) return std::nullopt;
  file.session_.reset(dwfl_begin(&callbacks), dwfl_end);
  file.module_ = dwfl_report_offline(file.session_.get(), path.filename().c_str(), readable.c_str(), -1);
  if (file.module_ == nullptr || dwfl_report_end(file.session_.get(), nullptr, nullptr) != 0)
    return std::nullopt;
  void** data = nullptr;
  dwfl_module_info(file.module_, &data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  *data = file.sources_.get();
  return file;
}

bool ElfFile::is_intact() const {
  // With another inode at the path, ours is still mapped as it was.
  return std::ranges::all_of(sources_->stamps, [](const auto& entry) {
    const auto now = stamp_of(entry.first.c_str());
    return now == entry.second || now.front() != entry.second.front();
  });
}

std::string ElfFile::build_id() const { return build_id_of(module_); }

Dwarf* ElfFile::dwarf() const {
  Dwarf_Addr bias = 0;
  return dwfl_module_getdwarf(module_, &bias);
}

const std::multimap<std::string_view, ElfFile::Function>& ElfFile::functions() {
  if (functions_.empty()) {
    for (int i = 0, count = dwfl_module_getsymtab(module_); i < count; ++i) {
      GElf_Sym symbol;
      GElf_Addr address = 0;
      GElf_Word section = 0;
      Elf* elf = nullptr;
      Dwarf_Addr bias = 0;
      const char* name = dwfl_module_getsym_info(module_, i, &symbol, &address, &section, &elf, &bias);
      if (name == nullptr || GELF_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
      GElf_Shdr header{};
      gelf_getshdr(elf_getscn(elf, section), &header);
      const bool is_last = address - bias + symbol.st_size + max_padding > header.sh_addr + header.sh_size;
      functions_.emplace(name, Function{address, symbol.st_size, is_last});
    }
  }
  return functions_;
}

std::vector<std::string_view> ElfFile::function_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, function] : functions()) names.push_back(name);
  return names;
}

std::optional<std::uint64_t> ElfFile::address_of(const std::string& function, std::uint64_t size) {
  std::optional<std::uint64_t> found;
  for (auto [entry, end] = functions().equal_range(function); entry != end; ++entry) {
    // The kernel's size runs to the next symbol, so it includes the padding. For the last function of a
    // module's section, as an __init function usually is, it runs to the end of the pages.
    const Function& candidate = entry->second;
    if (candidate.size > size || (size - candidate.size > max_padding && !candidate.ends_section)) continue;
    if (found) return std::nullopt;
    found = candidate.address;
  }
  return found;
}

Stack ElfFile::describe_call(Frame bare) const {
  GElf_Addr bias = 0;
  dwfl_module_getelf(module_, &bias);
  const GElf_Addr call = bare.offset + bias - 1;  // a return address lies just after its call
  GElf_Off offset = 0;
  GElf_Sym symbol;
  const char* name = dwfl_module_addrinfo(module_, call, &offset, &symbol, nullptr, nullptr, nullptr);
  // In a stripped file, the nearest name may be another function's.
  if (name != nullptr && offset < symbol.st_size) {
    bare.function = demangled(name);
    bare.offset = offset + 1;
  }
  return expand(bare, call);
}

Stack ElfFile::expand(const Frame& frame, std::uint64_t address) const {
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = unit_at(module_, address, bias);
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
    frames.push_back({.function = name_of(*call),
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
