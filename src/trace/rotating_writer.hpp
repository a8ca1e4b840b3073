#pragma once

#include <deque>

#include "trace/carry_over.hpp"
#include "trace/writer.hpp"

namespace rdmasan::trace {

struct Rotation {
  std::uint64_t piece_bytes = 0;           // 0 for a trace that is one file
  std::optional<std::size_t> kept_pieces;  // beside the one that is being written; all if it is not given
};

// Writes a trace. A piece that is full is renamed to PATH.1, PATH.2 and so on, and a new one begins at PATH.
class RotatingWriter : public EventSink {
 public:
  explicit RotatingWriter(const fs::path& path, Rotation rotation = {});

  void accept(const Event& event) override;
  void flush() { writer_.flush(); }
  void sync() const { writer_.sync(); }
  const std::optional<std::string>& failure() const { return failure_ ? failure_ : writer_.failure(); }

 private:
  void begin_piece();

  fs::path path_;
  Rotation rotation_;
  Writer writer_;
  CarryOver carry_over_;
  std::uint64_t opening_bytes_ = 0;
  std::uint64_t last_suffix_ = 0;
  std::deque<fs::path> finished_;
  std::optional<std::string> failure_;
};

}  // namespace rdmasan::trace
