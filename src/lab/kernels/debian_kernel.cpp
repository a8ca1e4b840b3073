#include "lab/kernels/debian_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/ascii.hpp"
#include "base/text.hpp"
#include "cpu_lab.hpp"

namespace rdmasan::lab {
namespace {

constexpr std::string_view image_prefix = "linux-image-";
constexpr std::string_view series_prefix = "debian-";
constexpr const char* other_suite_mark = "other-suite";

// `debian` is the default series on every host. This release has it.
constexpr const char* default_release = "bookworm";

std::string series_of_image(const std::string& package) {
  return series_of(package.substr(image_prefix.size()));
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

std::optional<Package> resolve(const Archive& archive, const std::string& series) {
  std::optional<Package> stock = image_package(archive, fmt::format("linux-image-{}", cpu::debian_name));
  if (stock && series_of_image(stock->name) == series) return stock;
  return image_package(archive, fmt::format("linux-image-{}-{}", series, cpu::debian_name));
}

// Lists the images of the plain flavour, such as linux-image-7.3.8+deb13-amd64.
Archive::Names plain_images(const Archive& archive) {
  Archive::Names names = archive.names_starting_with(std::string(image_prefix));
  std::erase_if(names, [](const std::string& name) {
    return !name.ends_with(cpu::debian_name) || fits_any(name, "*-cloud-* *-rt-*") ||
           series_of_image(name).empty();
  });
  return names;
}

// Returns the package's entry, which `debian` and `debian-6.1` may share, or nothing if the download fails.
std::optional<fs::path> unpack_image(const Package& package, bool is_of_other_suite, const Cache& cache,
                                     const Archive& archive) {
  // Since 6.19 the image, the modules and the config are packages of their own.
  Archive::Names names{package.name};
  for (const std::string& name : package.depends) {
    if (name.ends_with(package.name.substr(image_prefix.size()))) names.push_back(name);
  }
  try {
    return cache.entry(package.name, [&](const fs::path& draft) {
      if (!archive.unpack(names, draft)) throw DownloadFailure(package.name);
      replace_file(draft / "version", package.version);
      if (is_of_other_suite) replace_file(draft / other_suite_mark, "");
    });
  } catch (const DownloadFailure&) {
    return std::nullopt;
  }
}

std::optional<fs::path> fetch_from_other_suites(const std::string& series, const Cache& cache,
                                                Archive archive) {
  std::optional<fs::path> root;
  std::set<std::string> on_offer;
  archive.with_current_lists([&] {
    Archive::Names names = plain_images(archive);
    for (const std::string& name : names) on_offer.insert(series_of_image(name));
    std::erase_if(names, [&](const std::string& name) { return series_of_image(name) != series; });
    const std::optional<Package> package = names.empty() ? std::nullopt : archive.find(newest_of(names));
    if (package) root = unpack_image(*package, true, cache, archive);
    return root.has_value();
  });
  if (on_offer.empty() || on_offer.contains(series)) return root;
  throw Failure("no suite of Debian has Linux " + series,
                fmt::format("choose one of the series {}, or give the path of a kernel of your own",
                            join({on_offer.begin(), on_offer.end()}, ", ")),
                exit_code::usage);
}

void fetch(const std::string& name, const Cache& cache, Archive& archive) {
  if (!Archive::available()) {
    throw Failure(fmt::format("the kernel `{}` comes from Debian's archive, and there is no apt here", name),
                  "give --kernel the path of a kernel of your own");
  }
  const std::string series = name == "debian" ? cpu::default_series : name.substr(series_prefix.size());
  std::optional<Package> package;
  std::optional<fs::path> root;
  archive.with_current_lists([&] {
    package = resolve(archive, series);
    if (package) root = unpack_image(*package, false, cache, archive);
    return root.has_value();
  });
  if (!package) root = fetch_from_other_suites(series, cache, other_suites_with(series, archive));
  if (!root) throw DownloadFailure(fmt::format("the kernel `{}`", name));
  // `debian` is its series too, which a bug asks for.
  for (const std::string& alias : {name, std::string(series_prefix) + series}) {
    if (cache.has(alias)) continue;
    const TemporaryFolder draft(cache.folder());
    fs::create_directory_symlink(root->filename(), draft.path() / alias);
    fs::rename(draft.path() / alias, cache.folder() / alias);
  }
}

}  // namespace

bool names_debian_kernel(std::string_view name) {
  if (name == "debian") return true;
  if (!name.starts_with(series_prefix)) return false;
  const std::string_view series = name.substr(series_prefix.size());
  return series.find('.') != std::string_view::npos && series_of(series) == series;
}

Kernel debian_kernel(const std::string& name, const Cache& cache, Archive& archive) {
  if (!cache.has(name)) {
    const UniqueFd held = cache.lock(name);
    if (!cache.has(name)) fetch(name, cache, archive);
  }
  Kernel kernel = unpacked_kernel(fs::canonical(cache.folder() / name));
  kernel.package_version = read_file(kernel.root / "version");
  kernel.is_of_other_suite = fs::exists(kernel.root / other_suite_mark);
  return kernel;
}

Archive other_suites_with(const std::string& series, Archive& host_archive) {
  // With one release alone, the default kernel has its security updates and the compiler that built it.
  return series == cpu::default_series ? host_archive.release(default_release) : host_archive.all_suites();
}

std::string newest_of(const Archive::Names& names) {
  const auto is_older = [](const std::string& a, const std::string& b) {
    return ::strverscmp(a.c_str(), b.c_str()) < 0;
  };
  return names.empty() ? "" : std::ranges::max(names, is_older);
}

}  // namespace rdmasan::lab
