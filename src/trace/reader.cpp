#include "trace/reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <zstd.h>

#include "base/failure.hpp"
#include "trace/codec.hpp"
#include "trace/format.hpp"

namespace rdmasan::trace {
namespace {

class TraceFile {
 public:
  explicit TraceFile(const fs::path& path) : path_(path), file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}

  // Returns fewer bytes than `size` only at the end of the file.
  std::string take(std::size_t size) {
    std::string bytes(size, '\0');
    bytes.resize(fill(bytes));
    return bytes;
  }
  // Returns false if the file ends before all of `value` is read.
  bool take_into(auto& value) {
    return fill({reinterpret_cast<char*>(&value), sizeof value}) == sizeof value;
  }
  std::size_t bytes_taken() const { return bytes_taken_; }

 private:
  std::size_t fill(std::span<char> buffer) {
    if (const auto size = file_ ? read_fully(file_.get(), buffer) : std::nullopt) {
      bytes_taken_ += *size;
      return *size;
    }
    throw system_failure("cannot read the trace " + path_.string(),
                         "check its name, and read it as its owner");
  }

  const fs::path& path_;
  UniqueFd file_;
  std::size_t bytes_taken_ = 0;
};

}  // namespace

bool is_trace(const fs::path& path) { return TraceFile(path).take(magic.size()) == magic; }

bool read(const fs::path& path, EventSink& sink, std::size_t max_blocks) {
  TraceFile file(path);
  if (!magic.starts_with(file.take(magic.size())))
    throw Failure(path.string() + " is not an rdmasan trace", "give a file that was written with --trace");
  std::uint32_t version = 0;
  if (!file.take_into(version)) return false;
  if (version > format_version) {
    throw Failure(fmt::format("{} is a trace of format {}, and this rdmasan reads up to {}", path.string(),
                              version, format_version),
                  "read it with a newer rdmasan");
  }

  Decoder decoder;
  std::string block;
  std::size_t offset = magic.size() + sizeof version;
  bool is_intact = version != 0;
  for (BlockHeader header{}; is_intact && max_blocks > 0 && file.take_into(header); --max_blocks) {
    is_intact = header.size == ~header.size_complement && header.size <= max_block_size;
    const std::string frame = file.take(is_intact ? header.size : 0);
    if (!is_intact || frame.size() < header.size) break;
    const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
    block.resize(size <= max_block_size ? size : 0);
    is_intact = size <= max_block_size &&
                ZSTD_decompress(block.data(), size, frame.data(), frame.size()) == size &&
                decoder.decode(block, sink);
    if (is_intact) offset += sizeof header + header.size;
  }
  decoder.report_skipped(sink);  // even after damage, because the caller may judge what came before it
  if (is_intact) return file.bytes_taken() == offset;
  throw Failure(fmt::format("the trace {} is damaged in the block at byte {}", path.string(), offset),
                fmt::format("copy it again; or judge what comes before, saved with `head -c {}`", offset));
}

}  // namespace rdmasan::trace
