#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace rdmasan::shim {

// A hash of all that defines a module, a stack or a device's name.
class Content {
 public:
  Content& add(std::uint64_t word) {
    hash_ = (hash_ ^ word) * 0x9e3779b97f4a7c15;
    hash_ ^= hash_ >> 29;
    return *this;
  }
  Content& add(std::string_view text) {
    for (const char c : text) add(static_cast<unsigned char>(c));
    return add(text.size());
  }
  std::uint64_t hash() const { return hash_ | 1; }

 private:
  std::uint64_t hash_ = 1;
};

// Gives equal contents the same id in every process of a run. So rdmasan keeps each stack once, however often
// the program forks or loads a library again.
class SharedIds {
 public:
  // Returns 0 if there is no room. Every other id has its highest bit set.
  std::uint32_t id_of(const Content& content) {
    constexpr std::uint32_t places_tried = 16;
    const std::uint64_t hash = content.hash();
    for (std::uint32_t i = 0; i < places_tried; ++i) {
      const std::uint32_t place = ((hash >> 32) + i) % hashes_.size();
      std::uint64_t holder = 0;
      if (hashes_[place].compare_exchange_strong(holder, hash, std::memory_order_relaxed) || holder == hash)
        return 1U << 31 | place;
    }
    return 0;
  }

 private:
  std::array<std::atomic<std::uint64_t>, 1 << 16> hashes_;
};

}  // namespace rdmasan::shim
