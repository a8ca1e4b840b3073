#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/subprocess.hpp"
#include "cpu_lab.hpp"
#include "lab/vm/channel.hpp"

namespace rdmasan::lab {

struct Hardware {
  fs::path kernel, initramfs;
  fs::path serial_file;
  fs::path traces_folder, shared_folder, package_layer;  // each is left out if it is empty
  fs::path disk;                                         // so is this
  std::string appended;                                  // to the kernel's command line
  unsigned memory_mib = 0;
  unsigned cpus = 0;
  bool counts_instructions = false;
  bool kvm = false;
};

// Reads a number of MiB, or a number with M or G.
unsigned parse_size(std::string_view text, unsigned min_mib, std::string_view what);
// Returns whether KVM is worth an attempt. Only a boot shows that it works.
bool kvm_is_offered();
std::vector<std::string> qemu_arguments(const Hardware& hardware, int channel_fd);

// A running QEMU. It ends with its owner, or with this process, however that ends.
class Machine {
 public:
  explicit Machine(const Hardware& hardware);

  Channel& channel() { return *channel_; }
  // The guest is never asked to shut down: tasks stuck in its kernel could prevent that.
  void power_off();
  // Call this once the channel has closed. It returns QEMU's complaint, or nothing if the guest stopped it.
  std::optional<std::string> own_failure();

 private:
  UniqueFd messages_;
  std::optional<Channel> channel_;
  std::optional<Subprocess> qemu_;
};

}  // namespace rdmasan::lab
