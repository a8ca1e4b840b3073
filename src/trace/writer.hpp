#pragma once

#include <memory>
#include <optional>

#include "base/files.hpp"
#include "trace/codec.hpp"

struct ZSTD_CCtx_s;

namespace rdmasan::trace {

// Writes a trace file that only its owner can read. Under sudo, the owner is the invoking user.
class Writer : public EventSink {
 public:
  explicit Writer(const fs::path& path);

  void accept(const Event& event) override;
  void flush();
  // Waits until what was flushed is on the disk.
  void sync() const;

  std::uint64_t bytes() const { return bytes_; }  // of the blocks that were flushed

  // A full disk must not stop the session, so a failed write only ends the file. This returns its cause.
  const std::optional<std::string>& failure() const { return failure_; }

 private:
  fs::path path_;
  UniqueFd file_;
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> compressor_;
  Encoder encoder_;
  std::string block_;
  std::uint64_t bytes_ = 0;
  std::optional<std::string> failure_;
};

}  // namespace rdmasan::trace
