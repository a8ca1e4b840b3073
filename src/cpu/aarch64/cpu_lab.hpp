#pragma once

#include <elf.h>

#include <string>
#include <string_view>

namespace rdmasan::lab::cpu {

inline constexpr const char* debian_name = "arm64";
inline constexpr const char* kernel_name = "arm64";
inline constexpr int elf_machine = EM_AARCH64;
// The oldest of Debian's kernels that `watch` works on. Linux 6.1 has no fentry on this CPU.
inline constexpr const char* default_series = "6.12";
inline constexpr const char* cache_subfolder = "arm64";  // a cluster's nodes may share one home folder
inline constexpr const char* kernel_image = "arch/arm64/boot/Image";  // relative to a kernel's build tree
inline constexpr const char* qemu_program = "qemu-system-aarch64";
inline constexpr const char* qemu_package = "qemu-system-arm";
inline constexpr const char* qemu_machine = "virt,gic-version=max";
// The emulated CPU signs pointers with a cheap hash, and lacks the long vectors, which are slow to emulate.
inline constexpr const char* qemu_cpu = "max,pauth-impdef=on,sve=off,sme=off";
inline constexpr const char* console = "ttyAMA0";
inline constexpr const char* serial_option = "SERIAL_AMBA_PL011";
inline constexpr const char* ftrace_option = "DYNAMIC_FTRACE_WITH_ARGS";  // lets a sweep redirect a call
inline constexpr const char* kernel_target = "Image";

// The kernel makes /dev/kvm only if it can run guests.
inline bool can_virtualise(std::string_view /*cpuinfo*/) { return true; }

// Returns what `uname -r` will print, or nothing if this is not an Image. Only the kernel's banner says that.
inline std::string release_in_image(const std::string& image) {
  constexpr std::string_view banner = "Linux version ";
  if (image.size() < 64 || image.compare(56, 4, "ARM\x64") != 0) return {};
  for (std::size_t at = 0; (at = image.find(banner, at)) != std::string::npos;) {
    at += banner.size();
    if (image[at] >= '0' && image[at] <= '9') return image.substr(at, image.find_first_of(" /", at) - at);
  }
  return {};
}

}  // namespace rdmasan::lab::cpu
