#include "lab/kernels/debug_kernel.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "cpu_lab.hpp"
#include "lab/kernels/build_kit.hpp"
#include "lab/kernels/debian_kernel.hpp"
#include "lab/kernels/kernel_config.hpp"
#include "lab/layout.hpp"
#include "lab/step.hpp"

namespace rdmasan::lab {
namespace {

void unpack_newest_source(const fs::path& tree, Archive archive) {
  const TemporaryFolder package(tree);
  std::string name;
  const bool fetched = archive.with_current_lists([&] {
    name = newest_of(archive.names_starting_with("linux-source-"));
    return !name.empty() && archive.unpack({name}, package.path());
  });
  if (!fetched) throw DownloadFailure("Debian's newest kernel source");
  run_step(
      {.argv = {required_program("tar", "tar"), "--extract", "--strip-components=1", "--no-same-owner",
                "--use-compress-program=xz -T0", "--file", package.path() / "usr/src" / (name + ".tar.xz")},
       .folder = tree},
      "extract " + name, "free 6 GB, or move RDMASAN_CACHE");
}

void build(const fs::path& tree, const std::string& wanted) {
  const std::string remedy = "install gcc and libelf's headers (on Debian: gcc libelf-dev), and free 6 GB";
  replace_file(tree / "lab.config", wanted);
  run_make({"-C", tree, "KCONFIG_ALLCONFIG=lab.config", "allnoconfig"}, {}, "configure the debug kernel",
           remedy);
  // Kconfig drops an option in silence if the source has renamed it, or if the host's tools are too old for
  // it.
  const auto dropped = KernelConfig(read_file(tree / ".config")).lacking(KernelConfig(wanted).options());
  if (!dropped.empty())
    throw Failure(
        "the debug kernel would lack CONFIG_" + join(dropped, ", CONFIG_"),
        fmt::format("install a newer gcc or pahole, or bring {} up to date with Debian's newest source",
                    (data_folder() / "debug.config").string()));
  say("building the debug kernel, which takes about half an hour of CPU time; this is done once");
  run_make({"-C", tree, cpu::kernel_target, "modules"}, {}, "build the debug kernel", remedy);
  run_step({.argv = {required_program("find", "findutils"), tree, "(", "-name", "*.o", "-o", "-name",
                     ".tmp_vmlinux*", "-o", "-name", "vmlinux.unstripped", ")", "-delete"}},
           "tidy the debug kernel's tree", remedy);
}

}  // namespace

Kernel debug_kernel(const Cache& cache, Archive& archive) {
  const std::string wanted =
      read_file(data_folder() / "debug.config") +
      try_read_file(data_folder() / fmt::format("debug-{}.config", cpu::debian_name)).value_or("");
  return tree_kernel(cache.entry("debug-" + digest({wanted}), [&](const fs::path& draft) {
    if (!suits_kbuild(draft))
      throw Failure("the kernel cannot be built in " + draft.string(),
                    "set RDMASAN_CACHE to a path with no spaces or punctuation");
    for (const char* program : {"gcc", "flex", "bison", "bc", "pahole"}) required_program(program, program);
    required_program("xz", "xz-utils");
    unpack_newest_source(draft, archive.all_suites());
    build(draft, wanted);
  }));
}

}  // namespace rdmasan::lab
