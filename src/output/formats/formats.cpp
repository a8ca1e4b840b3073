#include "output/formats/formats.hpp"

#include <array>

namespace rdmasan {

std::span<const Format> all_formats() {
  static constexpr auto formats = std::to_array<Format>({
      {"text", ".txt", text_report},
      {"sarif", ".sarif", sarif_report},
      {"json", ".json", json_report},
      {"junit", ".xml", junit_report},
      {"html", ".html", html_report},
  });
  return formats;
}

}  // namespace rdmasan
