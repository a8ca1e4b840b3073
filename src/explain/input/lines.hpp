#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "explain/input/decoding.hpp"

namespace rdmasan::explain {

// Cuts text into lines of bounded length. It undoes a terminal's folding, quoted-printable and base64.
class Lines {
 public:
  explicit Lines(TextSink sink) : sink_(std::move(sink)) {}

  void feed(std::string_view text);
  void finish();

 private:
  enum class Transfer : std::uint8_t { plain, quoted_printable, base64 };

  void unfold(std::string_view line);
  void take(std::string_view line);
  void read_mail_header(std::string_view line);
  bool take_base64(std::string_view line);
  void release_decoded();

  TextSink sink_;
  std::string partial_;
  std::string folded_;
  std::optional<std::size_t> terminal_width_;  // 0: no terminal broke the lines
  std::string decoded_;
  Transfer transfer_ = Transfer::plain;
};

}  // namespace rdmasan::explain
