#include "trace/reader.hpp"

#include <fmt/core.h>
#include <zstd.h>

#include <cstdio>
#include <cstring>
#include <memory>

#include "base/failure.hpp"
#include "trace/codec.hpp"
#include "trace/format.hpp"

namespace rdmasan::trace {
namespace {

class TraceFile {
 public:
  explicit TraceFile(const fs::path& path)
      : path_(path), file_(std::fopen(path.c_str(), "rbe"), std::fclose) {
    if (!file_) throw unreadable();
  }

  // Fewer bytes only at the end of the file.
  std::string take(std::size_t size) {
    std::string bytes(size, '\0');
    bytes.resize(std::fread(bytes.data(), 1, size, file_.get()));
    if (std::ferror(file_.get()) != 0) throw unreadable();
    return bytes;
  }

  template <class T>
  std::optional<T> take() {
    const std::string bytes = take(sizeof(T));
    if (bytes.size() < sizeof(T)) return std::nullopt;
    T value;
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

 private:
  Failure unreadable() const {
    return system_failure("cannot read the trace " + path_.string(),
                          "check its name, and read it as its owner");
  }

  const fs::path& path_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
};

}  // namespace

bool is_trace(const fs::path& path) { return TraceFile(path).take(magic.size()) == magic; }

void read(const fs::path& path, EventSink& sink) {
  TraceFile file(path);
  if (!magic.starts_with(file.take(magic.size()))) {
    throw Failure(path.string() + " is not an rdmasan trace", "give a file that was written with --trace");
  }
  const auto version = file.take<std::uint32_t>();
  if (!version) return;
  if (*version > format_version) {
    throw Failure(fmt::format("{} is a trace of format {}, and this rdmasan reads up to {}", path.string(),
                              *version, format_version),
                  "read it with a newer rdmasan");
  }

  std::size_t offset = magic.size() + sizeof *version;
  const auto damaged = [&] {
    return Failure(fmt::format("the trace {} is damaged in the block at byte {}", path.string(), offset),
                   fmt::format("copy it again; or judge what comes before, saved with `head -c {}`", offset));
  };
  if (*version == 0) throw damaged();
  const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> unpacker(ZSTD_createDCtx(), ZSTD_freeDCtx);
  Decoder decoder;
  std::string block;
  while (const auto header = file.take<BlockHeader>()) {
    if (header->size != ~header->size_complement || header->size > max_block_size) throw damaged();
    const std::string packed = file.take(header->size);
    if (packed.size() < header->size) return;
    const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
    if (size > max_block_size) throw damaged();
    block.resize(size);
    if (ZSTD_decompressDCtx(unpacker.get(), block.data(), size, packed.data(), packed.size()) != size ||
        !decoder.decode(block, sink)) {
      throw damaged();
    }
    offset += sizeof *header + header->size;
  }
}

}  // namespace rdmasan::trace
