#include "lab/vm/initramfs.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <set>

#include "base/failure.hpp"
#include "base/module_index.hpp"
#include "base/text.hpp"
#include "lab/kernels/compression.hpp"
#include "lab/layout.hpp"

namespace rdmasan::lab {
namespace {

void require(bool worked, archive* it) {
  if (!worked)
    throw Failure(fmt::format("cannot make the guest's initramfs: {}", archive_error_string(it)),
                  "check the free space");
}

std::string assignments(const GuestSettings& settings) {
  std::vector<std::string> needed(settings.needed_folders.begin(), settings.needed_folders.end());
  const std::vector<std::pair<const char*, std::string>> values = {
      {"lab", data_folder()},
      {"agent", guest_programs_folder() / "rdmasan-agent"},
      {"modules", settings.modules.parent_path()},
      {"shared_folder", settings.shared_folder},
      {"package_layer", settings.package_layer},
      {"needed_folders", join(needed, "\n")},
      {"soft_roce", settings.soft_roce ? "yes" : "no"},
      {"has_disk", settings.has_disk ? "yes" : "no"},
  };
  std::string text;
  for (const auto& [name, value] : values) text += fmt::format("{}={}\n", name, shell_word(value));
  return text;
}

}  // namespace

void write_initramfs(const fs::path& path, const fs::path& busybox, const GuestSettings& settings) {
  const std::shared_ptr<archive> out(archive_write_new(), archive_write_free);
  archive_write_set_format_cpio_newc(out.get());
  require(archive_write_open_filename(out.get(), path.c_str()) == 0, out.get());
  const auto add = [&](const std::string& name, mode_t mode, std::string_view contents = {}) {
    const std::shared_ptr<archive_entry> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), mode);
    archive_entry_set_size(entry.get(), std::ssize(contents));
    if (S_ISCHR(mode)) archive_entry_set_rdev(entry.get(), makedev(5, 1));
    if (S_ISLNK(mode)) archive_entry_set_symlink(entry.get(), "busybox");
    require(archive_write_header(out.get(), entry.get()) == 0 &&
                archive_write_data(out.get(), contents.data(), contents.size()) >= 0,
            out.get());
  };
  for (const char* folder : {"bin", "dev", "modules"}) add(folder, S_IFDIR | 0755);
  add("dev/console", S_IFCHR | 0600);
  add("bin/busybox", S_IFREG | 0755, read_file(busybox));
  add("bin/sh", S_IFLNK | 0777);
  add("init", S_IFREG | 0755, read_file(data_folder() / "guest/init.sh"));
  add("settings", S_IFREG | 0644, assignments(settings));
  if (!settings.config.empty()) add("config", S_IFREG | 0644, read_file(settings.config));
  // Whether BusyBox's insmod can decompress depends on how it was built.
  std::set<fs::path> added;
  for (const char* module : {"virtio_pci", "virtio_console", "9p", "9pnet_virtio", "overlay"}) {
    for (const fs::path& file : ModuleIndex(settings.modules).files_of(module)) {
      if (added.insert(file).second)
        add(fmt::format("modules/{:02}-{}.ko", added.size(), module_name(file)), S_IFREG | 0644,
            plain_module(file));
    }
  }
  require(archive_write_close(out.get()) == 0, out.get());
}

}  // namespace rdmasan::lab
