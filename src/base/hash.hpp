#pragma once

#include <fmt/core.h>

#include <cstdint>

namespace rdmasan {

// This is FNV-1a. Baselines and the lab's cache are kept on disk, so they need a hash that never changes.
class Hash {
 public:
  void mix(std::string_view text) {
    for (const char c : text) value_ = (value_ ^ static_cast<unsigned char>(c)) * 0x100000001b3;
    value_ *= 0x100000001b3;
  }
  std::string text() const { return fmt::format("{:016x}", value_); }

 private:
  std::uint64_t value_ = 0xcbf29ce484222325;
};

}  // namespace rdmasan
