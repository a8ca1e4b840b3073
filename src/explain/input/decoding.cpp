#include "explain/input/decoding.hpp"

#include <archive.h>
#include <unicode/ucsdet.h>
#include <unicode/unistr.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <utility>

#include "base/files.hpp"

namespace rdmasan::explain {
namespace {

constexpr std::string_view gzip_magic = "\x1f\x8b";

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// libarchive can read gzip too, but it ignores the checksum, and loses the last lines of a cut file.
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

// Undoes xz, zstd, bzip2 and lz4, and passes anything else through.
class Decompressor {
 public:
  Decompressor(std::string_view first, const Blocks& rest) : first_(first), rest_(rest) {
    for (const int filter :
         {ARCHIVE_FILTER_XZ, ARCHIVE_FILTER_ZSTD, ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_LZ4})
      archive_read_support_filter_by_code(archive_.get(), filter);
    archive_read_support_format_raw(archive_.get());
    archive_read_support_format_empty(archive_.get());
    archive_entry* entry = nullptr;
    status_ = archive_read_open(archive_.get(), this, nullptr, supply, nullptr);
    if (status_ == ARCHIVE_OK) status_ = archive_read_next_header(archive_.get(), &entry);
  }

  std::string_view next() {
    const la_ssize_t size =
        status_ == ARCHIVE_OK ? archive_read_data(archive_.get(), output_.data(), block_size) : 0;
    if (error_) std::rethrow_exception(error_);
    if (size < 0) status_ = ARCHIVE_FATAL;
    return {output_.data(), static_cast<std::size_t>(std::max<la_ssize_t>(size, 0))};
  }

  // libarchive stops in silence at whatever follows a compressed stream.
  bool was_whole() const {
    return status_ >= ARCHIVE_OK && archive_filter_bytes(archive_.get(), -1) == supplied_;
  }

 private:
  static la_ssize_t supply(archive*, void* owner, const void** bytes) {
    auto& self = *static_cast<Decompressor*>(owner);
    try {
      const std::string_view block = self.first_.empty() ? self.rest_() : std::exchange(self.first_, {});
      *bytes = block.data();
      self.supplied_ += std::ssize(block);
      return std::ssize(block);
    } catch (...) {
      self.error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  std::string_view first_;
  const Blocks& rest_;
  Owned<archive> archive_{archive_read_new(), [](archive* it) { archive_read_free(it); }};
  std::string output_ = std::string(block_size, '\0');
  la_int64_t supplied_ = 0;
  int status_ = ARCHIVE_OK;
  std::exception_ptr error_;
};

std::string charset_of(std::string_view block) {
  UErrorCode error = U_ZERO_ERROR;
  const Owned<UCharsetDetector> detector(ucsdet_open(&error), ucsdet_close);
  ucsdet_setText(detector.get(), block.data(), std::min(static_cast<int>(block.size()), 512), &error);
  const UCharsetMatch* match = ucsdet_detect(detector.get(), &error);
  return match != nullptr && ucsdet_getConfidence(match, &error) >= 50 ? ucsdet_getName(match, &error) : "";
}

bool is_binary(std::string_view text) {
  const auto is_control = [](char c) {
    return static_cast<unsigned char>(c) < 0x1b && (c < '\a' || c > '\r');
  };
  return static_cast<std::size_t>(std::ranges::count_if(text, is_control)) * 32 > text.size();
}

Decoded decode_characters(const Blocks& blocks, const TextSink& sink) {
  std::string_view block = blocks();
  if (block.starts_with("PK\x03\x04")) return {.problem = "is not text: pipe it through `unzip -p`"};
  if (block.starts_with("LPKSHHRH"))
    return {.problem = "is not text: pipe it through `journalctl -k --file`"};
  if (block.starts_with(gzip_magic)) return {.problem = "is not text: pipe it through `zcat`"};
  // A pasted log often mixes UTF-8 with other 8-bit text, so only wide characters are converted.
  const std::string charset = charset_of(block);
  const bool is_wide = charset.starts_with("UTF-16") || charset.starts_with("UTF-32");
  Decoded decoded;
  for (; !block.empty(); block = blocks()) {
    std::string narrow;
    if (is_wide)
      block = icu::UnicodeString(block.data(), static_cast<int>(block.size()), charset.c_str())
                  .toUTF8String(narrow);
    if (decoded.is_empty) {
      decoded.looks_binary = is_binary(block);
      decoded.is_empty = block.find_first_not_of(" \t\r\n\ufeff") == block.npos;
    }
    sink(block);
  }
  return decoded;
}

Decoded decode_from(auto&& source, std::string_view kind, const TextSink& sink) {
  Decoded decoded = decode_characters([&] { return source.next(); }, sink);
  if (decoded.problem.empty() && !source.was_whole())
    decoded.problem = "is a " + std::string(kind) + " file that is damaged or cut short: fetch it again";
  return decoded;
}

}  // namespace

Blocks blocks_of(int fd, const std::function<void()>& on_error) {
  return [=, block = std::string(block_size, '\0')]() mutable {
    // A short block is the last. Another read from a terminal would wait for a second Ctrl-D.
    const auto size = read_fully(fd, {block.data(), block.size() < block_size ? 0 : block_size});
    if (!size) on_error();
    block.resize(size.value_or(0));
    return std::string_view(block);
  };
}

Decoded decode(const Blocks& blocks, const TextSink& sink) {
  const std::string_view first = blocks();
  return first.starts_with(gzip_magic) ? decode_from(Gunzip(first, blocks), "gzip", sink)
                                       : decode_from(Decompressor(first, blocks), "compressed", sink);
}

}  // namespace rdmasan::explain
