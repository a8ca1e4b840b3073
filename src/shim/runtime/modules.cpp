#include "shim/runtime/modules.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>
#include <span>

namespace rdmasan::shim {
namespace {

// Asks /proc, because a link map's name may be empty, or relative to a folder that the program has left.
void find_mapped_file(Word address, std::array<char, 4096>& path) {
  const int maps = ::open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (maps < 0) return;
  std::array<char, 4096> text;
  std::size_t size = 0;
  for (ssize_t count = 0; path[0] == '\0' && (count = ::read(maps, &text[size], text.size() - size)) > 0;) {
    size += count;
    char* line = text.data();
    while (auto* end = static_cast<char*>(std::memchr(line, '\n', text.data() + size - line))) {
      *end = '\0';
      char* rest = nullptr;
      const Word start = std::strtoull(line, &rest, 16);
      const char* file = std::strchr(line, '/');
      if (file != nullptr && address >= start && address < std::strtoull(rest + 1, nullptr, 16))
        copy_text(path, file);
      line = end + 1;
    }
    size -= line - text.data();
    std::memmove(text.data(), line, size);
  }
  ::close(maps);
}

// Reads the module's own memory, because its file may have been replaced since it was loaded.
void read_build_id(const link_map& module, Word address, FileIdentity& identity) {
  Dl_info info{};
  if (::dladdr(as<void>(address - 1), &info) == 0) return;
  const auto& header = *static_cast<const ElfW(Ehdr)*>(info.dli_fbase);
  const std::size_t headers_end = header.e_phoff + header.e_phnum * sizeof(ElfW(Phdr));
  // Only the first page is sure to be mapped as it lies in the file.
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || headers_end > std::size_t(::getpagesize())) return;
  for (const ElfW(Phdr) & segment :
       std::span(as<ElfW(Phdr)>(word(&header) + header.e_phoff), header.e_phnum)) {
    if (segment.p_type != PT_NOTE || segment.p_align > sizeof(ElfW(Word))) continue;
    const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
    const Word end = module.l_addr + segment.p_vaddr + segment.p_memsz;
    for (Word at = module.l_addr + segment.p_vaddr; at + sizeof(ElfW(Nhdr)) <= end;) {
      const auto& note = *as<ElfW(Nhdr)>(at);
      const Word contents = at + sizeof note + padded(note.n_namesz);
      at = contents + padded(note.n_descsz);
      if (at > end || note.n_type != NT_GNU_BUILD_ID || note.n_descsz > identity.build_id_bytes.size() ||
          std::memcmp(&note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0)
        continue;
      std::memcpy(identity.build_id_bytes.data(), as<char>(contents), note.n_descsz);
      identity.build_id_size = note.n_descsz;
    }
  }
}

}  // namespace

void describe_module(const link_map& module, Word address, ModuleRecord& record) {
  if (module.l_name[0] == '/') {
    copy_text(record.path, module.l_name);
  } else {
    find_mapped_file(address, record.path);
    // A container may have no /proc.
    const char* given = module.l_name[0] != '\0' ? module.l_name : as<char>(::getauxval(AT_EXECFN));
    if (record.path[0] == '\0' && given != nullptr) copy_text(record.path, given);
  }
  // The kernel adds this to the name of a file that has been replaced.
  constexpr std::string_view deleted = " (deleted)";
  const std::string_view path = record.path.data();
  if (path.ends_with(deleted)) record.path[path.size() - deleted.size()] = '\0';
  const char* name = module.l_name[0] != '\0' ? module.l_name : record.path.data();
  const char* slash = std::strrchr(name, '/');
  copy_text(record.name, slash != nullptr ? slash + 1 : name);
  read_build_id(module, address, record.identity);
  if (record.identity.build_id_size == 0)
    record.identity.stamp = stamp_of(module.l_name[0] != '\0' ? record.path.data() : "/proc/self/exe");
}

}  // namespace rdmasan::shim
