#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/text.hpp"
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

inline std::vector<std::string> told(std::string_view log) { return brief(explained(log)); }

// All that a finding says in words.
inline std::string words_of(const Finding& finding) {
  return fmt::format("{}\n{}\n{}", finding.message, join(finding.explanation, "\n"), finding.hint);
}

// Gives each line of the text a time stamp of dmesg's.
inline std::string stamped(std::string_view text, int seconds = 10) {
  std::string log;
  for (const std::string_view line : split(text, '\n'))
    log += fmt::format("[{:5}.000001] {}\n", seconds, line);
  return log;
}

}  // namespace rdmasan::explain
