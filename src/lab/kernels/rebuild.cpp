#include "lab/kernels/rebuild.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "lab/kernels/build_kit.hpp"
#include "lab/step.hpp"

namespace rdmasan::lab {
namespace {

constexpr auto whole_folder = fs::copy_options::recursive | fs::copy_options::copy_symlinks;

fs::path extracted_source(const Bug& bug, const Kernel& kernel, const fs::path& tarball, const Cache& cache) {
  const std::string name =
      fmt::format("source-{}{}-{}", kernel.release, kernel.package_version, digest(bug.sources));
  return cache.entry(name, [&](const fs::path& draft) {
    const std::string top = "linux-source-" + series_of(kernel.release);
    required_program("xz", "xz-utils");
    Launch tar{.argv = {required_program("tar", "tar"), "--extract", "--strip-components=1",
                        "--no-same-owner", "--use-compress-program=xz -T0", "--file", tarball},
               .folder = draft};
    for (const std::string& source : bug.sources) tar.argv.push_back(fs::path(top) / source);
    say(fmt::format("extracting {} from {}", join(bug.sources, ", "), top));
    run_step(tar, "extract the source of " + bug.name, "check `source` in its bug.txt");
  });
}

void copy_source(const Bug& bug, const Kernel& kernel, const BuildKit& kit, const fs::path& copy,
                 const Cache& cache) {
  if (bug.sources.empty()) return;
  if (kit.source.empty())
    throw Failure(fmt::format("the bug {} edits the kernel's source, which is not at hand", bug.name),
                  "give --kernel one of Debian's kernels, or a build tree", exit_code::usage);
  const fs::path from =
      fs::is_directory(kit.source) ? kit.source : extracted_source(bug, kernel, kit.source, cache);
  for (const std::string& part : bug.sources) {
    fs::create_directories((copy / part).parent_path());
    fs::copy(from / part, copy / part, whole_folder);
  }
}

// `exports` lists what the earlier modules of the same bug export, and gains this one's.
void make_module(const fs::path& module, const fs::path& source, const BuildKit& kit,
                 std::vector<std::string>& exports) {
  // The DWARF names files as the kernel's source does, and not by where they were built.
  const fs::path folder = (source / module).parent_path();
  std::vector<std::string> arguments{
      "-C", kit.headers, "M=" + folder.string(),
      fmt::format("KCFLAGS=-g -fdebug-prefix-map={}/= -fdebug-prefix-map={}/= -fdebug-prefix-map={}=. "
                  "-fdebug-prefix-map={}={}",
                  source.string(), kit.headers.string(), kit.output.string(), folder.string(),
                  module.parent_path().string()),
      "CONFIG_DEBUG_INFO_BTF_MODULES=",  // only the RDMA core needs BTF, which would take pahole
      "KBUILD_EXTRA_SYMBOLS=" + join(exports, " "),
      // These flags come first, so a header among the bug's sources wins over the kernel's own.
      "NOSTDINC_FLAGS=-nostdinc -I" + (source / "include").string(), module.filename()};
  if (kit.output != kit.headers) arguments.push_back("O=" + kit.output.string());
  run_make(arguments, kit.programs, "build " + module.filename().string(),
           "check the bug's edits, and that gcc and libelf are installed (on Debian: gcc libelf1)");
  exports.push_back(fs::path(source / module).replace_extension("symvers"));
  fs::rename(folder / "Module.symvers", exports.back());
}

std::string identity(const Bug& bug, bool control, const Kernel& kernel) {
  std::vector<std::string> parts = {kernel.release, kernel.package_version, control ? "control" : "bug"};
  // A developer's kernel changes under one release name.
  if (kernel.package_version.empty()) parts.push_back(read_file(kernel.image));
  for (const std::string& part : kernel.tree.empty() ? std::vector<std::string>() : bug.modules)
    parts.push_back(try_read_file(kernel.tree / part).value_or(""));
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
    const TemporaryFolder work(suits_kbuild(draft) ? draft : "/tmp");
    const fs::path source = work.path() / "linux";
    const BuildKit kit = build_kit(kernel, work.path() / "kit", cache, archive);
    copy_source(bug, kernel, kit, source, cache);
    fs::copy(bug.folder, source, fs::copy_options::recursive);
    for (const Edit& edit : bug.edits(control)) apply_edit(edit, source);
    std::vector<std::string> exports;
    for (const fs::path module : bug.modules) {
      const std::string variant =
          fmt::format(" {} {}", control ? "as the control of" : "with the bug", bug.name);
      say("building " + module.filename().string() + (bug.edits(false) == bug.edits(true) ? "" : variant));
      make_module(module, source, kit, exports);
      fs::copy_file(source / module, draft / module.filename());
    }
  });
  std::vector<fs::path> modules;
  modules.reserve(bug.modules.size());
  for (const fs::path module : bug.modules) modules.push_back(built / module.filename());
  return modules;
}

}  // namespace rdmasan::lab
