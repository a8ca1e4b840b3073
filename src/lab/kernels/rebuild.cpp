#include "lab/kernels/rebuild.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <thread>

#include "base/text.hpp"
#include "lab/step.hpp"

namespace rdmasan::lab {
namespace {

constexpr auto whole_folder = fs::copy_options::recursive | fs::copy_options::copy_symlinks;

// Everything is asked for by version: the archive may have moved on since the kernel was cached.
bool unpack_kit(const fs::path& root, const Kernel& kernel, const Archive& archive) {
  const std::string version = "=" + kernel.package_version;
  const std::optional<Package> headers = archive.find("linux-headers-" + kernel.release + version);
  if (!headers) return false;
  Archive::Names names = {headers->name + version, "linux-source-" + series_of(kernel.release) + version};
  for (const std::string& name : headers->depends) {
    if (name.starts_with("linux-headers-") || name.starts_with("linux-kbuild-"))
      names.push_back(name + version);
  }
  return archive.unpack(names, root);
}

// The headers, kbuild's programs and the packed source.
fs::path build_kit(const Kernel& kernel, const Cache& cache, Archive& archive) {
  return cache.entry(
      fmt::format("kit-{}-{}", kernel.release, kernel.package_version), [&](const fs::path& draft) {
        if (archive.with_current_lists([&] { return unpack_kit(draft, kernel, archive); })) return;
        throw Failure(
            "cannot download the source and headers of Linux " + kernel.package_version,
            fmt::format("check the network; if Debian has replaced that version, remove {} to get the "
                        "current kernel",
                        kernel.image.parent_path().parent_path().string()));
      });
}

fs::path pristine_source(const Bug& bug, const Kernel& kernel, const fs::path& kit, const Cache& cache) {
  const std::string name = fmt::format("source-{}-{}", kernel.package_version, digest(bug.sources));
  return cache.entry(name, [&](const fs::path& draft) {
    const std::string top = "linux-source-" + series_of(kernel.release);
    required_program("xz", "xz-utils");
    Launch tar{
        .argv = {required_program("tar", "tar"), "--extract", "--strip-components=1", "--no-same-owner",
                 "--use-compress-program=xz -T0", "--file", kit / "usr/src" / (top + ".tar.xz")},
        .folder = draft};
    for (const std::string& source : bug.sources) tar.argv.push_back(fs::path(top) / source);
    say(fmt::format("extracting {} from {}", join(bug.sources, ", "), top));
    run_step(tar, "extract the source of " + bug.name, "check `source` in its bug.txt");
  });
}

// Kbuild cannot work in a path that make or a shell would split or expand.
bool suits_kbuild(const fs::path& path) {
  return path.string().find_first_of(" \t\n:,;#$%&*?()[]'\"\\=") == std::string::npos;
}

fs::path common_headers(const fs::path& kit) {
  for (const fs::directory_entry& folder : fs::directory_iterator(kit / "usr/src")) {
    if (folder.path().string().ends_with("-common")) return folder;
  }
  throw Failure("the kernel's common headers are missing", fmt::format("remove {}", kit.string()));
}

fs::path copy_kit(const fs::path& kit, const fs::path& copy) {
  fs::copy(kit, copy, whole_folder);
  return copy;
}

void make_module(const fs::path& module, const fs::path& source, const fs::path& kit, const Kernel& kernel) {
  const fs::path headers = kit / "usr/src" / ("linux-headers-" + kernel.release);
  // The DWARF names files as the kernel's source does, and not by where they were built.
  const std::string flags =
      fmt::format("KCFLAGS=-g -fdebug-prefix-map={}/= -fdebug-prefix-map={}/= -fdebug-prefix-map={}=.",
                  source.string(), common_headers(kit).string(), headers.string());
  // Debian's own Makefile there includes the common one by its installed path, so that one is named directly.
  run_step({.argv = {required_program("make", "make"), "-C", common_headers(kit), "O=" + headers.string(),
                     "M=" + (source / module).parent_path().string(),
                     fmt::format("-j{}", std::max(1U, std::thread::hardware_concurrency())), flags,
                     module.filename()},
            .environment = {"MAKEFLAGS="}},
           "build " + module.filename().string(),
           "check the bug's edits, and that gcc and libelf are installed (on Debian: gcc libelf1)");
}

std::string identity(const Bug& bug, bool control, const Kernel& kernel) {
  std::vector<std::string> parts = {kernel.release, kernel.package_version, control ? "control" : "bug"};
  const std::set<fs::path> files(fs::recursive_directory_iterator(bug.folder), {});
  for (const fs::path& file : files) {
    if (!fs::is_regular_file(file)) continue;
    parts.insert(parts.end(), {file.lexically_relative(bug.folder), read_file(file)});
  }
  return digest(parts);
}

}  // namespace

std::vector<fs::path> rebuild_modules(const Bug& bug, bool control, const Kernel& kernel, const Cache& cache,
                                      Archive& archive) {
  const std::string name = fmt::format("bug-{}-{}", bug.name, identity(bug, control, kernel));
  const fs::path built = cache.entry(name, [&](const fs::path& draft) {
    fs::path kit = build_kit(kernel, cache, archive);

    const TemporaryFolder work(suits_kbuild(draft) ? draft : "/tmp");
    const fs::path source = work.path() / "linux";
    if (!bug.sources.empty()) fs::copy(pristine_source(bug, kernel, kit, cache), source, whole_folder);
    fs::copy(bug.folder, source, fs::copy_options::recursive);
    for (const Edit& edit : bug.edits(control)) apply_edit(edit, source);
    if (!suits_kbuild(kit)) kit = copy_kit(kit, work.path() / "kit");
    for (const fs::path module : bug.modules) {
      say(fmt::format("building {} {} {}", module.filename().string(),
                      control ? "as the control of" : "with the bug", bug.name));
      make_module(module, source, kit, kernel);
      fs::copy_file(source / module, draft / module.filename());
    }
  });
  std::vector<fs::path> modules;
  modules.reserve(bug.modules.size());
  for (const fs::path module : bug.modules) modules.push_back(built / module.filename());
  return modules;
}

}  // namespace rdmasan::lab
