#include "model/finding.hpp"

#include <fmt/core.h>

namespace rdmasan {

std::string_view to_string(Severity severity) {
  return severity == Severity::error ? "error" : severity == Severity::warning ? "warning" : "note";
}

std::string fingerprint_of(const Finding& finding) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a: baselines need a hash that never changes
  const auto mix = [&](std::string_view text) {
    for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
    hash *= 0x100000001b3;
  };
  mix(finding.rule);
  mix(info(finding.resource).id);
  mix(finding.owner);
  if (!finding.stacks.empty()) {
    const Stack& stack = finding.stacks.front().stack;
    const auto first = owner_frame(stack, finding.owner);
    int wanted = 3;
    for (std::size_t i = first.value_or(0); i < stack.size() && wanted > 0; ++i) {
      if (stack[i].inlined || (first && stack[i].module != stack[*first].module)) continue;
      mix(plain_function(stack[i].function));
      --wanted;
    }
  }
  return fmt::format("v1:{:016x}", hash);
}

std::string duration_text(Time duration) {
  const double s = seconds(duration);
  if (s < 0.9995) return fmt::format("{:.0f} ms", s * 1000);
  if (s < 120) return fmt::format("{:.1f} s", s);
  if (s < 7200) return fmt::format("{:.0f} min", s / 60);
  return fmt::format("{:.1f} h", s / 3600);
}

}  // namespace rdmasan
