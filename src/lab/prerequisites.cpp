#include <fmt/core.h>

#include <array>

#include "base/text.hpp"
#include "lab/kernels/guest_packages.hpp"
#include "lab/kernels/kernel.hpp"
#include "lab/lab.hpp"
#include "lab/layout.hpp"
#include "lab/vm/boot.hpp"

namespace rdmasan::lab {
namespace {

struct HostProgram {
  const char *name, *program, *package;
  bool required;
};

constexpr std::array<HostProgram, 10> host_programs = {{
    {"QEMU", cpu::qemu_program, cpu::qemu_package, true},
    {"kmod", "depmod", "kmod", true},
    {"iproute2", "rdma", "iproute2", true},
    {"xz, for --bug", "xz", "xz-utils", false},
    {"make, for --bug", "make", "make", false},
    {"gcc, for --bug", "gcc", "gcc", false},
    {"mkfs.ext4, for --disk", "mkfs.ext4", "e2fsprogs", false},
    {"flex, for --kernel debug", "flex", "flex", false},
    {"bison, for --kernel debug", "bison", "bison", false},
    {"pahole, for --kernel debug", "pahole", "pahole", false},
}};

Prerequisite check(const HostProgram& wanted) {
  const std::optional<fs::path> path = find_program(wanted.program);
  return {wanted.name, path.has_value(), wanted.required,
          path ? path->string() : fmt::format("install it (on Debian: apt-get install {})", wanted.package)};
}

Prerequisite own_files() {
  try {
    guest_programs_folder();
    return {"lab files", true, true, data_folder()};
  } catch (const Failure& failure) {
    return {"lab files", false, true, fmt::format("{}: {}", failure.what(), failure.remedy())};
  }
}

Prerequisite debian_kernels(const Cache& cache) {
  const std::vector<std::string> cached = cached_kernels(cache);
  if (!cached.empty()) return {"Debian's kernels", true, false, "cached: " + join(cached, ", ")};
  if (Archive::available()) return {"Debian's kernels", true, false, "downloaded at first use"};
  return {"Debian's kernels", false, false, "there is no apt here: give --kernel a kernel of your own"};
}

Prerequisite busybox(const Cache& cache) {
  if (cache.has("busybox-static")) return {"static BusyBox", true, true, "cached"};
  if (const auto own = host_static_busybox()) return {"static BusyBox", true, true, *own};
  if (Archive::available()) return {"static BusyBox", true, true, "downloaded at first use"};
  return {"static BusyBox", false, true, "install your distribution's busybox or busybox-static"};
}

Prerequisite kvm(const Cache& cache) {
  if (should_try_kvm(cache)) return {"KVM", true, false, "/dev/kvm"};
  return {"KVM", false, false,
          "guests are emulated, which is slower; KVM needs hardware virtualisation and access to /dev/kvm"};
}

}  // namespace

std::vector<Prerequisite> prerequisites() {
  std::vector<Prerequisite> found = {own_files()};
  for (const HostProgram& program : host_programs) found.push_back(check(program));
  try {
    const Cache cache;
    found.insert(found.end(),
                 {{"cache", true, true, cache.folder()}, busybox(cache), debian_kernels(cache), kvm(cache)});
  } catch (const Failure& failure) {
    found.push_back({"cache", false, true, fmt::format("{}: {}", failure.what(), failure.remedy())});
  }
  return found;
}

}  // namespace rdmasan::lab
