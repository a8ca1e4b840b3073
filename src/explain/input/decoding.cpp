#include "explain/input/decoding.hpp"

#include <fmt/core.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>
#include <optional>

namespace rdmasan::explain {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view gzip_magic = "\x1f\x8b";

struct Packing {
  std::string_view magic;
  std::string_view reader;
};

constexpr auto other_packings = std::to_array<Packing>({{"\xfd\x37zXZ", "xzcat"},
                                                        {"\x28\xb5\x2f\xfd", "zstdcat"},
                                                        {"BZh", "bzcat"},
                                                        {"\x04\x22\x4d\x18", "lz4cat"},
                                                        {"PK\x03\x04", "unzip -p"},
                                                        {gzip_magic, "zcat"},
                                                        {"LPKSHHRH", "journalctl -k --file"}});

class Gunzip {
 public:
  Gunzip(std::string_view first, const Blocks& rest) : rest_(rest) {
    constexpr int gzip_only = MAX_WBITS + 16;
    if (inflateInit2(&stream_, gzip_only) != Z_OK) throw std::bad_alloc();
    supply(first);
  }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() { inflateEnd(&stream_); }

  std::string_view next() {
    stream_.next_out = reinterpret_cast<Bytef*>(output_.data());
    stream_.avail_out = block_size;
    while (stream_.avail_out > 0 && !ended_) {
      if (stream_.avail_in == 0) supply(rest_());
      const int status = inflate(&stream_, Z_NO_FLUSH);
      // Rotated logs are often joined with cat, so another member may follow.
      if (status == Z_STREAM_END) inflateReset(&stream_);
      ended_ = status != Z_OK && status != Z_STREAM_END;
    }
    return {output_.data(), block_size - stream_.avail_out};
  }

  bool was_whole() const { return stream_.total_in == 0; }

 private:
  void supply(std::string_view bytes) {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
  }

  const Blocks& rest_;
  z_stream stream_{};
  std::string output_ = std::string(block_size, '\0');
  bool ended_ = false;
};

struct Encoding {
  std::size_t width = 1;
  bool big_endian = false;

  char32_t unit(std::string_view bytes, std::size_t at) const {
    char32_t code = 0;
    for (std::size_t i = 0; i < width; ++i)
      code = code << 8 | static_cast<unsigned char>(bytes[at + (big_endian ? i : width - 1 - i)]);
    return code;
  }
};

// A log is nearly all ASCII, so its encoding shows even without a byte order mark.
Encoding encoding_of(std::string_view head) {
  constexpr char32_t byte_order_mark = 0xfeff;
  head = head.substr(0, 512);
  for (const Encoding encoding :
       {Encoding{4, false}, Encoding{4, true}, Encoding{2, false}, Encoding{2, true}}) {
    const std::size_t units = head.size() / encoding.width;
    std::size_t ascii = 0;
    for (std::size_t i = 0; i < units; ++i) {
      const char32_t code = encoding.unit(head, i * encoding.width);
      if (i == 0 && code == byte_order_mark) return encoding;
      ascii += code >= '\t' && code < 0x7f ? 1 : 0;
    }
    if (ascii * 4 > units * 3) return encoding;
  }
  return {};
}

// Nothing beyond the basic plane matters to a kernel log, so surrogates are not paired.
void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  if (code > 0xffff) code = 0xfffd;
  if (code >= 0x800) text += static_cast<char>(0xe0 | code >> 12);
  text += static_cast<char>(code >= 0x800 ? 0x80 | (code >> 6 & 0x3f) : 0xc0 | code >> 6);
  text += static_cast<char>(0x80 | (code & 0x3f));
}

bool is_binary(std::string_view text) {
  const auto is_control = [](char c) {
    return static_cast<unsigned char>(c) < 0x1b && (c < '\a' || c > '\r');
  };
  return static_cast<std::size_t>(std::count_if(text.begin(), text.end(), is_control)) * 32 > text.size();
}

Decoded decode_characters(std::string_view block, const Blocks& rest, const TextSink& sink) {
  Decoded decoded;
  for (const Packing& packing : other_packings) {
    if (!block.starts_with(packing.magic)) continue;
    decoded.problem = fmt::format("is not text: pipe it through `{}`", packing.reader);
    return decoded;
  }
  const Encoding encoding = encoding_of(block);
  std::string narrow;
  for (; !block.empty(); block = rest()) {
    if (encoding.width > 1) {
      narrow.clear();
      for (std::size_t at = 0; at + encoding.width <= block.size(); at += encoding.width)
        append_utf8(narrow, encoding.unit(block, at));
      block = narrow;
    }
    if (decoded.is_empty) {
      decoded.looks_binary = is_binary(block);
      decoded.is_empty = block.find_first_not_of(" \t\r\n\xef\xbb\xbf"sv) == block.npos;
    }
    sink(block);
  }
  return decoded;
}

}  // namespace

Decoded decode(const Blocks& blocks, const TextSink& sink) {
  const std::string_view first = blocks();
  if (!first.starts_with(gzip_magic)) return decode_characters(first, blocks, sink);
  Gunzip gunzip(first, blocks);
  Decoded decoded = decode_characters(
      gunzip.next(), [&] { return gunzip.next(); }, sink);
  if (decoded.problem.empty() && !gunzip.was_whole())
    decoded.problem = "is a gzip file that is damaged or cut short: fetch it again";
  return decoded;
}

}  // namespace rdmasan::explain
