#include "lab/kernels/kernel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "cpu_lab.hpp"
#include "lab/kernels/compression.hpp"
#include "lab/kernels/debian_kernel.hpp"
#include "lab/kernels/debug_kernel.hpp"
#include "lab/step.hpp"

namespace rdmasan::lab {
namespace {

constexpr const char* choices =
    "give debian, a series such as debian-7.3, debug, or the path of a build tree, a .deb, an unpacked "
    "package or a kernel image";

fs::path first_present(std::initializer_list<fs::path> paths) {
  std::error_code ignored;
  const auto* found =
      std::ranges::find_if(paths, [&](const fs::path& path) { return fs::exists(path, ignored); });
  return found == paths.end() ? fs::path() : *found;
}

fs::path modules_under(const fs::path& root) {
  return first_present({root / "usr/lib/modules", root / "lib/modules"});
}

fs::path config_near(const fs::path& image, const fs::path& modules, const std::string& release) {
  return first_present(
      {image.parent_path() / ("config-" + release), modules / "config", modules / "build/.config"});
}

Kernel image_kernel(const fs::path& image, fs::path modules) {
  const std::string release = cpu::release_in_image(unwrapped_image(image).value_or(read_file(image)));
  if (release.empty())
    throw Failure(fmt::format("{} is not a bootable kernel image", image.string()),
                  std::string(choices) + "; unpack an RPM first", exit_code::usage);
  const fs::path folder = image.parent_path();
  const fs::path list = modules.empty()
                            ? first_present({folder / "modules.order",
                                             modules_under(folder.parent_path()) / release / "modules.order",
                                             "/lib/modules/" + release + "/modules.order"})
                            : first_present({modules / "modules.order", modules / release / "modules.order",
                                             modules_under(modules) / release / "modules.order"});
  if (list.empty())
    throw Failure(fmt::format("the modules of Linux {} are not {}", printable(release),
                              modules.empty() ? "beside its image" : "in " + modules.string()),
                  "give --kernel-modules the folder that holds their modules.order, as `make "
                  "modules_install` leaves it",
                  exit_code::usage);
  modules = fs::canonical(list.parent_path());
  return {
      .release = release, .image = image, .config = config_near(image, modules, release), .modules = modules};
}

// The other packages of the same release, such as its modules and headers, are taken from the same folder.
Kernel packaged_kernel(const fs::path& file, const Cache& cache) {
  const auto name_of = [](const fs::path& path) {
    const std::string name = path.filename();
    return name.substr(0, name.find('_'));
  };
  const std::string name = name_of(file), version = file.filename().string().substr(name.size());
  const std::string release = name.substr(std::min(name.find_first_of("0123456789"), name.size()));
  std::set<fs::path> files{file};
  for (const char* part : {"image", "binary", "modules", "base", "headers"}) {
    const fs::path other = file.parent_path() / fmt::format("linux-{}-{}{}", part, release, version);
    if (fs::exists(other)) files.insert(other);
  }
  std::vector<std::string> contents(files.size());
  std::ranges::transform(files, contents.begin(), read_file);
  return unpacked_kernel(cache.entry("package-" + digest(contents), [&](const fs::path& draft) {
    cache.drop_unused("package-", std::chrono::days(7));
    for (const fs::path& package : files) extract_deb(package, draft);
  }));
}

Kernel own_kernel(const fs::path& path, const fs::path& modules, const Cache& cache) {
  if (!fs::is_directory(path))
    return path.extension() == ".deb" ? packaged_kernel(path, cache) : image_kernel(path, modules);
  const bool is_tree = modules_under(path).empty() || fs::exists(path / "Kconfig");
  return is_tree ? tree_kernel(path) : unpacked_kernel(path);
}

}  // namespace

Kernel tree_kernel(const fs::path& tree) {
  constexpr const char* image = cpu::kernel_image;
  constexpr const char* release = "include/config/kernel.release";
  for (const char* part : {".config", image, release}) {
    if (fs::exists(tree / part)) continue;
    throw Failure(
        fmt::format("{} is not a built {} kernel tree: it has no {}", tree.string(), cpu::kernel_name, part),
        fmt::format("run `make {} modules` there; after a build with O=, name the output folder",
                    cpu::kernel_target),
        exit_code::usage);
  }
  return {.release = std::string(trim(read_file(tree / release))),
          .image = tree / image,
          .config = tree / ".config",
          .modules = tree,
          .tree = tree};
}

Kernel unpacked_kernel(const fs::path& root) {
  std::vector<Kernel> found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(modules_under(root), ignored)) {
    const fs::path& modules = entry.path();
    const std::string release = modules.filename();
    const fs::path image = first_present({root / ("boot/vmlinuz-" + release), modules / "vmlinuz"});
    if (image.empty() || !fs::exists(modules / "modules.order")) continue;
    found.push_back({.release = release,
                     .image = image,
                     .config = config_near(image, modules, release),
                     .modules = modules,
                     .root = root});
  }
  if (found.size() == 1) return found.front();
  throw Failure(fmt::format("{} holds {} with both an image and modules", root.string(),
                            counted(found.size(), "kernel")),
                found.empty()
                    ? "put all of the kernel's packages (image, binary, modules and base) in one folder"
                    : "give --kernel the path of one image",
                exit_code::usage);
}

std::string series_of(std::string_view release) {
  constexpr std::string_view digits = "0123456789";
  const std::size_t dot = release.find_first_not_of(digits);
  if (dot == std::string_view::npos || release[dot] != '.') return std::string(release.substr(0, dot));
  return std::string(release.substr(0, release.find_first_not_of(digits, dot + 1)));
}

Kernel find_kernel(const std::string& name, const fs::path& modules, const Cache& cache, Archive& archive) {
  std::error_code ignored;
  if (!modules.empty() && (!fs::is_regular_file(name, ignored) || name.ends_with(".deb")))
    throw Failure("--kernel-modules goes with a kernel image",
                  "give --kernel the image's path, or leave it out", exit_code::usage);
  if (names_debian_kernel(name)) return debian_kernel(name, cache, archive);
  if (name == "debug") return debug_kernel(cache, archive);
  if (fs::is_directory(name, ignored) || fs::is_regular_file(name, ignored))
    return own_kernel(fs::canonical(name), modules, cache);
  throw Failure(fmt::format("there is no kernel `{}`", printable(name)), choices, exit_code::usage);
}

std::vector<std::string> cached_kernels(const Cache& cache) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(cache.folder())) {
    const std::string name = entry.path().filename();
    if (names_debian_kernel(name) && cache.has(name)) names.push_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace rdmasan::lab
