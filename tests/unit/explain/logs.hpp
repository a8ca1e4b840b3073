#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/files.hpp"
#include "explain/explainer.hpp"
#include "model/rules.hpp"

namespace rdmasan::explain {

inline Report explained(std::string_view bytes) {
  Explainer explainer;
  explainer.read("the log", bytes);
  return explainer.report();
}

inline std::string fixture(std::string_view name) {
  return read_file(fs::path(RDMASAN_SOURCE_DIR) / "tests/fixtures/logs" / name);
}

// "severity rule resource owner count", and then the bytes if there are any.
inline std::vector<std::string> brief(const Report& report) {
  std::vector<std::string> lines;
  lines.reserve(report.findings.size());
  for (const Finding& f : report.findings) {
    lines.push_back(fmt::format("{} {} {} {} {}{}", to_string(f.severity), f.rule->id, info(f.resource).id,
                                f.owner.empty() ? "-" : f.owner, f.count,
                                f.bytes ? fmt::format(" {}", *f.bytes) : ""));
  }
  return lines;
}

}  // namespace rdmasan::explain
