#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace rdmasan::explain {

// Returns the next bytes, which are valid until the next call. An empty block is the end.
using Blocks = std::function<std::string_view()>;
using TextSink = std::function<void(std::string_view)>;

inline constexpr std::size_t block_size = 64 << 10;

// Reads an open file. `on_error` is called with errno set, and must throw.
Blocks blocks_of(int fd, const std::function<void()>& on_error);

struct Decoded {
  bool is_empty = true;
  bool looks_binary = false;
  std::string problem;  // why some of it could not be read, to follow the file's name
};

// Undoes compression, and turns UTF-16 and UTF-32 into UTF-8.
Decoded decode(const Blocks& blocks, const TextSink& sink);

}  // namespace rdmasan::explain
