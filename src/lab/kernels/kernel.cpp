#include "lab/kernels/kernel.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "cpu_lab.hpp"

namespace rdmasan::lab {
namespace {

constexpr std::string_view image_prefix = "linux-image-";
constexpr std::string_view series_prefix = "debian-";
constexpr const char* choices = "give debian, debian-6.1, debian-6.12 or the path of a kernel build tree";

bool names_debian_kernel(std::string_view name) {
  if (name == "debian") return true;
  if (!name.starts_with(series_prefix)) return false;
  const std::string_view series = name.substr(series_prefix.size());
  return series.find('.') != std::string_view::npos && series_of(series) == series;
}

// The package behind a metapackage. Its name changes with every point release.
std::optional<Package> image_package(const Archive& archive, const std::string& metapackage) {
  const std::optional<Package> meta = archive.find(metapackage);
  if (!meta) return std::nullopt;
  for (const std::string& name : meta->depends) {
    if (name.starts_with(image_prefix)) return archive.find(name);
  }
  return std::nullopt;
}

std::optional<Package> resolve(const Archive& archive, const std::string& name) {
  std::optional<Package> stock = image_package(archive, fmt::format("linux-image-{}", cpu::debian_name));
  if (name == "debian") return stock;
  const std::string series = name.substr(series_prefix.size());
  if (stock && series_of(stock->name.substr(image_prefix.size())) == series) return stock;
  return image_package(archive, fmt::format("linux-image-{}-{}", series, cpu::debian_name));
}

fs::path modules_in(const fs::path& root, const std::string& release) {
  const fs::path merged = root / "usr/lib/modules" / release;
  return fs::exists(merged) ? merged : root / "lib/modules" / release;
}

// Returns the package's entry, which `debian` and `debian-6.1` may share, or nothing if the download fails.
std::optional<fs::path> unpack_image(const Package& package, const Cache& cache, const Archive& archive) {
  try {
    return cache.entry(package.name, [&](const fs::path& draft) {
      if (!archive.unpack({package.name}, draft)) throw DownloadFailure(package.name);
      replace_file(draft / "version", package.version);
    });
  } catch (const DownloadFailure&) {
    return std::nullopt;
  }
}

void fetch(const std::string& name, const Cache& cache, Archive& archive) {
  if (!Archive::available()) {
    throw Failure(fmt::format("the kernel `{}` comes from Debian's archive, and there is no apt here", name),
                  "give --kernel the path of a kernel build tree");
  }
  std::optional<Package> package;
  std::optional<fs::path> root;
  archive.with_current_lists([&] {
    package = resolve(archive, name);
    if (package) root = unpack_image(*package, cache, archive);
    return root.has_value();
  });
  if (!package && name != "debian" && resolve(archive, "debian")) {
    throw Failure(fmt::format("this release of Debian has no kernel `{}`", name), choices, exit_code::usage);
  }
  if (!root) throw DownloadFailure(fmt::format("the kernel `{}`", name));
  // `debian` is its series too, which a bug asks for.
  const std::string series = series_of(root->filename().string().substr(image_prefix.size()));
  for (const std::string& alias : {name, std::string(series_prefix) + series}) {
    if (cache.has(alias)) continue;
    const TemporaryFolder draft(cache.folder());
    fs::create_directory_symlink(root->filename(), draft.path() / alias);
    fs::rename(draft.path() / alias, cache.folder() / alias);
  }
}

Kernel debian_kernel(const std::string& name, const Cache& cache, Archive& archive) {
  if (!cache.has(name)) {
    const UniqueFd held = cache.lock(name);
    if (!cache.has(name)) fetch(name, cache, archive);
  }
  const fs::path root = fs::canonical(cache.folder() / name);
  const std::string release = root.filename().string().substr(image_prefix.size());
  return {.release = release,
          .image = root / ("boot/vmlinuz-" + release),
          .config = root / ("boot/config-" + release),
          .modules = modules_in(root, release),
          .package_version = read_file(root / "version")};
}

Kernel tree_kernel(const fs::path& tree) {
  constexpr const char* image = cpu::kernel_image;
  constexpr const char* release = "include/config/kernel.release";
  for (const char* part : {".config", image, release}) {
    if (fs::exists(tree / part)) continue;
    throw Failure(fmt::format("{} is not a built x86 kernel tree: it has no {}", tree.string(), part),
                  "run `make bzImage modules` there; after a build with O=, name the output folder",
                  exit_code::usage);
  }
  return {.release = std::string(trim(read_file(tree / release))),
          .image = tree / image,
          .config = tree / ".config",
          .modules = tree,
          .tree = tree};
}

}  // namespace

std::string series_of(std::string_view release) {
  constexpr std::string_view digits = "0123456789";
  const std::size_t dot = release.find_first_not_of(digits);
  if (dot == std::string_view::npos || release[dot] != '.') return std::string(release.substr(0, dot));
  return std::string(release.substr(0, release.find_first_not_of(digits, dot + 1)));
}

Kernel find_kernel(const std::string& name, const Cache& cache, Archive& archive) {
  if (names_debian_kernel(name)) return debian_kernel(name, cache, archive);
  std::error_code ignored;
  if (fs::is_directory(name, ignored)) return tree_kernel(fs::canonical(name));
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
