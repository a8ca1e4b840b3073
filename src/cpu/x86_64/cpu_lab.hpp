#pragma once

namespace rdmasan::lab::cpu {

inline constexpr const char* debian_name = "amd64";
inline constexpr const char* kernel_image = "arch/x86/boot/bzImage";  // relative to a kernel's build tree
inline constexpr const char* qemu_program = "qemu-system-x86_64";
inline constexpr const char* qemu_package = "qemu-system-x86";
inline constexpr const char* qemu_machine =
    "q35,sata=off,smbus=off";  // it boots a second sooner than the default
// The emulated CPU has every instruction set, but none of the features that only slow emulation down.
inline constexpr const char* qemu_cpu = "max,la57=off,erms=off,smap=off,smep=off,pku=off,pks=off,umip=off";
inline constexpr const char* console = "ttyS0";

}  // namespace rdmasan::lab::cpu
