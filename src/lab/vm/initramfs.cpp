#include "lab/vm/initramfs.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <array>

#include "base/text.hpp"
#include "lab/kernels/module_tree.hpp"
#include "lab/layout.hpp"
#include "lab/step.hpp"

namespace rdmasan::lab {
namespace {

// Whether BusyBox's insmod can decompress depends on how it was built.
std::string plain_module(const fs::path& file) {
  struct Compression {
    const char *extension, *program, *package;
  };
  constexpr std::array<Compression, 3> known = {
      {{".xz", "xz", "xz-utils"}, {".zst", "zstd", "zstd"}, {".gz", "gzip", "gzip"}}};
  for (const auto& [extension, program, package] : known) {
    if (file.extension() != extension) continue;
    return run_step({.argv = {required_program(program, package), "-dc", fs::canonical(file)}},
                    "decompress " + file.string(), "remove the cache, so that the kernel is fetched again");
  }
  return read_file(file);
}

std::string assignments(const GuestSettings& settings) {
  std::vector<std::string> needed(settings.needed_folders.begin(), settings.needed_folders.end());
  const std::array<std::pair<const char*, std::string>, 7> values = {{
      {"lab", data_folder()},
      {"agent", guest_programs_folder() / "rdmasan-agent"},
      {"modules", settings.modules.parent_path()},
      {"shared_folder", settings.shared_folder},
      {"package_layer", settings.package_layer},
      {"needed_folders", join(needed, "\n")},
      {"soft_roce", settings.soft_roce ? "yes" : "no"},
  }};
  std::string text;
  for (const auto& [name, value] : values) text += fmt::format("{}={}\n", name, shell_word(value));
  return text;
}

}  // namespace

void Cpio::add(std::string_view name, mode_t mode, std::string_view contents, dev_t device) {
  const auto pad = [this] { bytes_.append((4 - bytes_.size() % 4) % 4, '\0'); };
  // inode, mode, uid, gid, links, mtime, size, device (2), special device (2), size of the name, checksum
  const std::array<std::size_t, 13> fields = {
      ++inode_, mode, 0, 0, 1, 0, contents.size(), 0, 0, major(device), minor(device), name.size() + 1, 0};
  bytes_ += "070701";
  for (const std::size_t field : fields) bytes_ += fmt::format("{:08x}", field);
  bytes_.append(name).push_back('\0');
  pad();
  bytes_ += contents;
  pad();
}

std::string Cpio::finish() {
  add("TRAILER!!!", 0);
  return std::move(bytes_);
}

std::string make_initramfs(const fs::path& busybox, const GuestSettings& settings) {
  Cpio cpio;
  for (const char* folder : {"bin", "dev", "modules"}) cpio.add(folder, S_IFDIR | 0755);
  cpio.add("dev/console", S_IFCHR | 0600, {}, makedev(5, 1));
  cpio.add("bin/busybox", S_IFREG | 0755, read_file(busybox));
  cpio.add("bin/sh", S_IFLNK | 0777, "busybox");
  cpio.add("init", S_IFREG | 0755, read_file(data_folder() / "guest/init.sh"));
  cpio.add("settings", S_IFREG | 0644, assignments(settings));
  int position = 0;
  for (const std::string& file :
       load_order(read_file(settings.modules / "modules.dep"),
                  {"virtio_pci", "virtio_console", "9p", "9pnet_virtio", "overlay"})) {
    cpio.add(fmt::format("modules/{:02}-{}.ko", position++, module_name(file)), S_IFREG | 0644,
             plain_module(settings.modules / file));
  }
  return cpio.finish();
}

}  // namespace rdmasan::lab
