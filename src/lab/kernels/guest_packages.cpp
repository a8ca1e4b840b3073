#include "lab/kernels/guest_packages.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "cpu_lab.hpp"

namespace rdmasan::lab {
namespace {

bool is_static_executable(std::string_view file) {
  Elf64_Ehdr header{};
  if (file.size() < sizeof header || !file.starts_with(ELFMAG)) return false;
  std::memcpy(&header, file.data(), sizeof header);
  if (header.e_machine != cpu::elf_machine) return false;
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    const std::size_t offset = header.e_phoff + i * sizeof segment;
    if (offset > file.size() - sizeof segment) return false;
    std::memcpy(&segment, file.data() + offset, sizeof segment);
    if (segment.p_type == PT_INTERP) return false;
  }
  return true;
}

// In an overlay the host's /sbin, a link to usr/sbin, would hide a package's /sbin folder.
void follow_merged_usr(const fs::path& root) {
  for (const char* name : {"bin", "sbin", "lib", "lib64"}) {
    if (!fs::is_symlink(fs::path("/") / name) || !fs::exists(root / name)) continue;
    fs::create_directories(root / "usr" / name);
    fs::copy(root / name, root / "usr" / name,
             fs::copy_options::recursive | fs::copy_options::copy_symlinks | fs::copy_options::skip_existing);
    fs::remove_all(root / name);
  }
}

// The files belong to whoever unpacked them, so a program such as mount.nfs would stop being root in the
// guest.
void clear_set_id_bits(const fs::path& root) {
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(root)) {
    if (file.is_symlink()) continue;
    fs::permissions(file, fs::perms::set_uid | fs::perms::set_gid, fs::perm_options::remove);
  }
}

bool unpack_with_libraries(const Archive::Names& packages, const fs::path& root, const Archive& archive) {
  const std::optional<Archive::Names> lacking = archive.lacking_for(packages);
  if (!lacking) return false;
  // The rest (udev, python3, adduser) serves maintainer scripts and boot-time units, which never run here.
  Archive::Names names;
  std::ranges::copy_if(*lacking, std::back_inserter(names), [&](const std::string& name) {
    return std::binary_search(packages.begin(), packages.end(), name) ||
           (name.starts_with("lib") && !name.starts_with("libpython"));
  });
  return archive.unpack(names, root);
}

}  // namespace

std::optional<fs::path> host_static_busybox() {
  for (const char* name : {"busybox", "busybox-static", "busybox.static"}) {
    std::optional<fs::path> path = find_program(name);
    if (path && is_static_executable(try_read_file(*path).value_or(""))) return path;
  }
  return std::nullopt;
}

fs::path static_busybox(const Cache& cache, Archive& archive) {
  const std::string package = "busybox-static";
  if (!cache.has(package)) {
    if (const std::optional<fs::path> own = host_static_busybox()) return *own;
    if (!Archive::available()) {
      throw Failure("the lab needs a statically linked busybox, and there is none on PATH",
                    "install your distribution's package of it (busybox or busybox-static)");
    }
  }
  const fs::path root = cache.entry(package, [&](const fs::path& draft) {
    if (!archive.with_current_lists([&] { return archive.unpack({package}, draft); })) {
      throw DownloadFailure(package);
    }
  });
  return fs::exists(root / "bin/busybox") ? root / "bin/busybox" : root / "usr/bin/busybox";
}

fs::path package_layer(std::vector<std::string> packages, bool wanted, const Cache& cache, Archive& archive) {
  std::sort(packages.begin(), packages.end());
  packages.erase(std::unique(packages.begin(), packages.end()), packages.end());
  const std::string name = "packages-" + digest(packages);
  if (!cache.has(name) && (packages.empty() || !wanted || !Archive::available())) return {};
  return cache.entry(name, [&](const fs::path& draft) {
    if (!archive.with_current_lists([&] { return unpack_with_libraries(packages, draft, archive); })) {
      for (const std::string& package : packages) {
        if (archive.find("dpkg") && !archive.find(package))
          throw Failure("Debian has no package " + package, "look for its name with `apt-cache search`",
                        exit_code::usage);
      }
      throw DownloadFailure(join(packages, ", "));
    }
    follow_merged_usr(draft);
    clear_set_id_bits(draft);
  });
}

}  // namespace rdmasan::lab
