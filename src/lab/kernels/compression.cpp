#include "lab/kernels/compression.hpp"

#include <archive.h>
#include <fmt/core.h>

#include <array>
#include <cstring>
#include <fstream>
#include <memory>

#include "base/failure.hpp"

namespace rdmasan::lab {
namespace {

// The start of an image that was built with CONFIG_EFI_ZBOOT.
struct ZbootHeader {
  std::array<char, 4> dos_magic, type;
  std::uint32_t payload_offset, payload_size;
};

std::string decompressed(std::string_view bytes, const fs::path& file) {
  const std::shared_ptr<archive> in(archive_read_new(), archive_read_free);
  const auto check = [&](bool worked) {
    if (worked) return;
    const char* reason = archive_error_string(in.get());
    throw Failure(
        fmt::format("cannot decompress {}: {}", file.string(), reason != nullptr ? reason : "it is damaged"),
        "if it is in the lab's cache, remove the cache, so that the kernel is fetched again");
  };
  archive_read_support_filter_all(in.get());
  archive_read_support_format_raw(in.get());
  archive_entry* entry = nullptr;
  check(archive_read_open_memory(in.get(), bytes.data(), bytes.size()) == 0 &&
        archive_read_next_header(in.get(), &entry) == 0);
  std::string contents, block(BUFSIZ, '\0');
  while (const la_ssize_t size = archive_read_data(in.get(), block.data(), block.size())) {
    check(size > 0);
    contents.append(block, 0, size);
  }
  return contents;
}

}  // namespace

std::string plain_module(const fs::path& file) { return decompressed(read_file(file), file); }

std::optional<std::string> unwrapped_image(const fs::path& image) {
  ZbootHeader header{};
  std::ifstream(image, std::ios::binary).read(reinterpret_cast<char*>(&header), sizeof header);
  const bool is_gzip = std::memcmp(header.dos_magic.data(), "\x1f\x8b", 2) == 0;
  if (!is_gzip && std::memcmp(header.type.data(), "zimg", header.type.size()) != 0) return std::nullopt;
  const std::string whole = read_file(image);
  if (is_gzip) return decompressed(whole, image);
  const std::size_t start = std::min<std::size_t>(header.payload_offset, whole.size());
  return decompressed(std::string_view(whole).substr(start, header.payload_size), image);
}

}  // namespace rdmasan::lab
