#include "lab/kernels/build_kit.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <cstdlib>
#include <thread>

#include "base/ascii.hpp"
#include "cpu_lab.hpp"
#include "lab/kernels/debian_kernel.hpp"
#include "lab/layout.hpp"
#include "lab/step.hpp"

namespace rdmasan::lab {
namespace {

// Another suite's programs need that suite's libraries, so each is replaced by a script that supplies them.
void wrap_programs(const fs::path& root) {
  std::vector<fs::path> programs;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(root / "usr")) {
    const bool may_run = (file.symlink_status().permissions() & fs::perms::owner_exec) != fs::perms::none;
    if (may_run && !file.is_symlink() && file.is_regular_file() &&
        !has(file.path().filename().native(), ".so") && read_file(file).starts_with(ELFMAG))
      programs.push_back(file);
  }
  for (const fs::path& program : programs) {
    fs::rename(program, program.string() + ".elf");
    fs::copy_file(data_folder() / "other-suite.sh", program);
  }
}

// Returns the compiler, binutils and libraries that a kernel's headers ask for.
Archive::Names toolchain_for(const Package& headers, const Archive& archive) {
  Archive::Names wanted;
  for (const std::string& name : headers.depends) {
    if (fits_any(name, "gcc-* linux-compiler-* linux-kbuild-*")) wanted.push_back(name);
  }
  Archive::Names names = archive.closure_of(wanted);
  std::erase_if(names, [](const std::string& name) {
    // A kernel needs none of the run-time libraries of the programs that the compiler makes.
    return !fits_any(name, "gcc-* cpp-* binutils* lib* zlib*") ||
           fits_any(name, "*-dev libasan* liblsan* libtsan* libubsan* libhwasan* libgprofng*");
  });
  return names;
}

// Everything is asked for by version: the archive may have moved on since the kernel was cached.
bool unpack_kit(const fs::path& root, const Kernel& kernel, const Archive& archive) {
  const std::string version = "=" + kernel.package_version;
  const std::optional<Package> headers = archive.find("linux-headers-" + kernel.release + version);
  if (!headers) return false;
  Archive::Names names = kernel.is_of_other_suite ? toolchain_for(*headers, archive) : Archive::Names();
  names.insert(names.end(), {headers->name + version, "linux-source-" + series_of(kernel.release) + version});
  for (const std::string& name : headers->depends) {
    if (fits_any(name, "linux-headers-* linux-kbuild-* linux-base-*")) names.push_back(name + version);
  }
  if (!archive.unpack(names, root)) return false;
  if (kernel.is_of_other_suite) wrap_programs(root);
  return true;
}

fs::path download_kit(const Kernel& kernel, const Cache& cache, Archive& host_archive) {
  return cache.entry(
      fmt::format("kit-{}-{}", kernel.release, kernel.package_version), [&](const fs::path& draft) {
        Archive archive = kernel.is_of_other_suite
                              ? other_suites_with(series_of(kernel.release), host_archive)
                              : host_archive;
        if (archive.with_current_lists([&] { return unpack_kit(draft, kernel, archive); })) return;
        throw Failure(
            "cannot download the source and headers of Linux " + kernel.package_version,
            fmt::format(
                "check the network; if Debian has replaced that version, remove {} to get the current kernel",
                kernel.root.string()));
      });
}

// Describes a build tree, or the headers that `make bindeb-pkg` or another distribution installs.
BuildKit kit_in_tree(const fs::path& tree) {
  const fs::path source = fs::exists(tree / "source") ? fs::canonical(tree / "source") : tree;
  return {.output = tree, .headers = source, .source = fs::exists(source / "init/main.c") ? source : ""};
}

BuildKit kit_in_packages(const fs::path& root, const Kernel& kernel) {
  BuildKit kit = kit_in_tree(root / "usr/src" / ("linux-headers-" + kernel.release));
  // Debian's Makefile in the output folder includes the common one by its installed path, so that is named
  // directly.
  for (const fs::directory_entry& entry : fs::directory_iterator(root / "usr/src")) {
    if (entry.path().string().ends_with("-common")) kit.headers = entry;
    if (entry.path().filename() == "linux-source-" + series_of(kernel.release) + ".tar.xz")
      kit.source = entry;
  }
  if (kernel.is_of_other_suite) kit.programs = root / "usr/bin";
  return kit;
}

}  // namespace

BuildKit build_kit(const Kernel& kernel, const fs::path& scratch, const Cache& cache, Archive& archive) {
  if (!kernel.tree.empty()) return kit_in_tree(kernel.tree);
  fs::path root = kernel.package_version.empty() ? kernel.root : download_kit(kernel, cache, archive);
  if (!root.empty() && fs::exists(root / "usr/src" / ("linux-headers-" + kernel.release) / "Makefile")) {
    if (suits_kbuild(root)) return kit_in_packages(root, kernel);
    fs::copy(root, scratch, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    return kit_in_packages(scratch, kernel);
  }
  if (fs::exists(kernel.modules / "build/Makefile"))
    return kit_in_tree(fs::canonical(kernel.modules / "build"));
  throw Failure(fmt::format("modules cannot be built without the headers of Linux {}", kernel.release),
                "put its linux-headers package beside its image package, or give --kernel its build tree",
                exit_code::usage);
}

bool suits_kbuild(const fs::path& path) {
  return path.string().find_first_of(" \t\n:,;#$%&*?()[]'\"\\=") == std::string::npos;
}

void run_make(const std::vector<std::string>& arguments, const fs::path& programs, const std::string& action,
              const std::string& remedy) {
  Launch make{.argv = {required_program("make", "make"),
                       fmt::format("-j{}", std::max(1U, std::thread::hardware_concurrency()))},
              .environment = {"MAKEFLAGS="}};
  make.argv.insert(make.argv.end(), arguments.begin(), arguments.end());
  const char* path = std::getenv("PATH");
  if (!programs.empty())
    make.environment.push_back(
        fmt::format("PATH={}:{}", programs.string(), path != nullptr ? path : "/usr/bin:/bin"));
  run_step(make, action, remedy);
}

}  // namespace rdmasan::lab
