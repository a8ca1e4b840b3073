#include "trace/rotating_writer.hpp"

#include <fmt/core.h>

#include <cstdio>

#include "base/failure.hpp"
#include "base/output_file.hpp"

namespace rdmasan::trace {
namespace {

const fs::path& renamable(const fs::path& path, const Rotation& rotation) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  if (rotation.piece_bytes > 0 && fs::exists(status) &&
      (!fs::is_regular_file(status) || own_descriptor(path))) {
    throw Failure(
        fmt::format("the trace {} cannot be split, because it is not an ordinary file", path.string()),
        "name a file of its own, or leave out --trace-size", exit_code::usage);
  }
  return path;
}

}  // namespace

RotatingWriter::RotatingWriter(const fs::path& path, Rotation rotation)
    : path_(path), rotation_(rotation), writer_(renamable(path, rotation)) {}

void RotatingWriter::accept(const Event& event) {
  if (failure()) return;
  if (rotation_.piece_bytes == 0) return writer_.accept(event);
  // The opening grows with the live objects, and must never be most of what is written.
  if (writer_.bytes() >= std::max(rotation_.piece_bytes, 2 * opening_bytes_)) {
    try {
      begin_piece();
    } catch (const Failure& failure) {
      failure_ = failure.what();
      return;
    }
  }
  writer_.accept(event);
  carry_over_.accept(event);
}

void RotatingWriter::begin_piece() {
  writer_.flush();
  if (writer_.failure()) return;
  fs::path finished;
  std::error_code ignored;
  // The pieces of an earlier session are left alone.
  do finished = fmt::format("{}.{}", path_.string(), ++last_suffix_);
  while (fs::exists(fs::symlink_status(finished, ignored)));
  if (std::rename(path_.c_str(), finished.c_str()) != 0)
    throw system_failure("cannot rename the trace to " + finished.string());
  if (rotation_.kept_pieces) {
    for (finished_.push_back(finished); finished_.size() > *rotation_.kept_pieces; finished_.pop_front())
      fs::remove(finished_.front(), ignored);
  }
  writer_ = Writer(path_);
  carry_over_.open_next_piece(writer_);
  writer_.flush();
  opening_bytes_ = writer_.bytes();
}

}  // namespace rdmasan::trace
