#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace rdmasan::explain {

// Returns the next bytes, which are valid until the next call. Only the last block is short, and then come
// empty ones.
using Blocks = std::function<std::string_view()>;
using TextSink = std::function<void(std::string_view)>;

inline constexpr std::size_t block_size = 64 << 10;

struct Decoded {
  bool is_empty = true;
  bool looks_binary = false;
  std::string problem;  // why some of it could not be read, to follow the file's name
};

// Undoes compression, and turns UTF-16 and UTF-32 into UTF-8.
Decoded decode(const Blocks& blocks, const TextSink& sink);

}  // namespace rdmasan::explain
