#include "known/known_findings.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/failure.hpp"
#include "known/text_file.hpp"

namespace rdmasan {
namespace {

constexpr std::size_t most_suppression_mebibytes = 1;
constexpr std::size_t most_baseline_mebibytes = 64;
constexpr int deepest_json = 32;

}  // namespace

KnownFindings::KnownFindings(const std::vector<fs::path>& suppression_files,
                             const std::vector<fs::path>& baselines) {
  for (const fs::path& path : suppression_files) {
    const auto more =
        parse_suppressions(read_text_file(path, "the suppression file", most_suppression_mebibytes), path);
    suppressions_.insert(suppressions_.end(), more.begin(), more.end());
  }
  for (const fs::path& path : baselines) baselines_.push_back(read_baseline(path));
}

KnownFindings::Baseline KnownFindings::read_baseline(const fs::path& path) {
  using nlohmann::json;
  const auto refuse = [&](std::string_view problem,
                          const std::string& remedy =
                              "give a file that was written with --report FILE.json") {
    return Failure(fmt::format("the baseline {} {}", path.string(), problem), remedy, exit_code::usage);
  };
  const auto is_needed = [&](int depth, json::parse_event_t event, const json& value) {
    if (depth > deepest_json) throw refuse("is nested too deeply");
    return event != json::parse_event_t::key || value != "stacks";
  };
  Baseline baseline{path};
  try {
    const json report = json::parse(read_text_file(path, "the baseline", most_baseline_mebibytes), is_needed);
    if (report.at("schema").get<double>() > 1)
      throw refuse("has a newer schema than 1", "read it with a newer rdmasan");
    for (const json& finding : report.at("findings").get_ref<const json::array_t&>()) {
      const json& level = finding.at("severity");
      Severity& worst = baseline.findings[finding.at("fingerprint").get<std::string>()];
      worst = std::max(worst, level == "error"     ? Severity::error
                              : level == "warning" ? Severity::warning
                                                   : Severity::note);
    }
  } catch (const json::parse_error& error) {
    throw refuse(fmt::format("is not JSON: it goes wrong at byte {}", error.byte));
  } catch (const json::exception&) {
    throw refuse("is JSON, but not an rdmasan report");
  }
  return baseline;
}

void KnownFindings::apply(Report& report) const {
  report.suppressions.clear();
  for (Finding& finding : report.findings) finding.suppressed = false;
  const auto silence = [&](SuppressionUse use, const auto& matches) {
    for (Finding& finding : report.findings) {
      if (finding.suppressed || !matches(finding)) continue;
      finding.suppressed = true;
      ++use.hits;
    }
    report.suppressions.push_back(std::move(use));
  };
  for (const Suppression& suppression : suppressions_) {
    silence(suppression.source, [&](const Finding& finding) { return suppression.matches(finding); });
  }
  for (const Baseline& baseline : baselines_) {
    // What was only a note then, and is an error now, is new.
    silence({.file = baseline.file}, [&](const Finding& finding) {
      const auto known = baseline.findings.find(finding.fingerprint);
      return known != baseline.findings.end() && known->second >= finding.severity;
    });
  }
}

}  // namespace rdmasan
