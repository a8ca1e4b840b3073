#pragma once

#include <elf.h>

#include <string>
#include <string_view>

namespace rdmasan::lab::cpu {

inline constexpr const char* debian_name = "amd64";
inline constexpr const char* kernel_name = "x86";
inline constexpr int elf_machine = EM_X86_64;
inline constexpr const char* default_series = "6.1";  // the oldest of Debian's kernels that `watch` works on
inline constexpr const char* cache_subfolder = "";
inline constexpr const char* kernel_image = "arch/x86/boot/bzImage";  // relative to a kernel's build tree
inline constexpr const char* qemu_program = "qemu-system-x86_64";
inline constexpr const char* qemu_package = "qemu-system-x86";
inline constexpr const char* qemu_machine =
    "q35,sata=off,smbus=off";  // it boots a second sooner than the default
// The emulated CPU has every instruction set, but none of the features that only slow emulation down.
// FSRM must go with ERMS: QEMU 10 offers it, and Linux 6.1 hangs at boot if it has the one without the other.
inline constexpr const char* qemu_cpu =
    "max,la57=off,erms=off,fsrm=off,smap=off,smep=off,pku=off,pks=off,umip=off";
inline constexpr const char* console = "ttyS0";
inline constexpr const char* serial_option = "SERIAL_8250";
inline constexpr const char* ftrace_option = "DYNAMIC_FTRACE_WITH_REGS";  // lets a sweep redirect a call
inline constexpr const char* kernel_target = "bzImage";

inline bool can_virtualise(std::string_view cpuinfo) {
  return cpuinfo.find(" vmx") != cpuinfo.npos || cpuinfo.find(" svm") != cpuinfo.npos;
}

// Returns what `uname -r` will print, or nothing if this is not a bzImage. Its setup header points to that
// text.
inline std::string release_in_image(const std::string& image) {
  if (image.size() < 0x210 || image.compare(0x202, 4, "HdrS") != 0) return {};
  const std::size_t start =
      0x200 + static_cast<unsigned char>(image[0x20e]) + 256U * static_cast<unsigned char>(image[0x20f]);
  return start < image.size() ? image.substr(start, image.find_first_of(" /", start) - start) : "";
}

}  // namespace rdmasan::lab::cpu
