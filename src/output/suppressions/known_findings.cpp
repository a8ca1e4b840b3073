#include "output/suppressions/known_findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/failure.hpp"
#include "output/suppressions/text_file.hpp"

namespace rdmasan {
namespace {

constexpr std::size_t max_suppression_mebibytes = 1;
constexpr std::size_t max_baseline_mebibytes = 64;
constexpr int max_json_depth = 32;

}  // namespace

KnownFindings::KnownFindings(const std::vector<fs::path>& suppression_files,
                             const std::vector<fs::path>& baselines) {
  for (const fs::path& path : suppression_files) {
    const auto more =
        parse_suppressions(read_text_file(path, "the suppression file", max_suppression_mebibytes), path);
    suppressions_.insert(suppressions_.end(), more.begin(), more.end());
  }
  index_ = SuppressionIndex(suppressions_);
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
    if (depth > max_json_depth) throw refuse("is nested too deeply");
    return event != json::parse_event_t::key || value != "stacks";
  };
  Baseline baseline{path};
  try {
    const json report = json::parse(read_text_file(path, "the baseline", max_baseline_mebibytes), is_needed);
    if (report.at("schema").get<double>() > 1)
      throw refuse("has a newer schema than 1", "read it with a newer rdmasan");
    for (const json& finding : report.at("findings").get_ref<const json::array_t&>()) {
      const json& level = finding.at("severity");
      const Known known{level == "error"     ? Severity::error
                        : level == "warning" ? Severity::warning
                                             : Severity::note,
                        without_numbers(finding.value("message", ""))};
      // If the report has `v2` fingerprints, its `v1` fingerprint is ignored.
      for (const json& fingerprint : finding.value("fingerprints", json::array({finding.at("fingerprint")})))
        baseline.findings.emplace(fingerprint.get<std::string>(), known);
    }
  } catch (const json::parse_error& error) {
    throw refuse(fmt::format("is not JSON: it goes wrong at byte {}", error.byte));
  } catch (const json::exception&) {
    throw refuse("is JSON, but not an rdmasan report");
  }
  return baseline;
}

bool KnownFindings::Baseline::has(const Finding& finding) const {
  const auto any_at = [&](const std::string& fingerprint, Severity severity, std::string_view words) {
    const auto [first, end] = findings.equal_range(fingerprint);
    // A finding counts as new if it is more severe now than it was in the baseline.
    return std::any_of(first, end, [&](const auto& entry) {
      const Known& known = entry.second;
      return known.severity >= severity &&
             (known.message.empty() || known.message.find(words) != std::string::npos);
    });
  };
  // A `v1` fingerprint lacks the variant. If the message names the variant, the baseline's message must too.
  const bool names_variant = without_numbers(finding.message).find(finding.variant) != std::string::npos;
  const auto knows = [&](const std::string& fingerprint, Severity severity) {
    return any_at(fingerprint_with_variant(fingerprint, finding.variant), severity, "") ||
           any_at(fingerprint, std::min(severity, finding.severity_in_v1.value_or(severity)),
                  names_variant ? finding.variant : "");
  };
  // A leak's siblings are those of its owner. Each of pyverbs's modules was an owner by itself, so a leak
  // that its siblings now prove may have been only a warning.
  const Detail* proof = find_detail(finding, "proof");
  const bool rests_on_owner = proof != nullptr && *proof == Detail("siblings-released");
  return knows(finding.fingerprint, finding.severity) ||
         std::ranges::any_of(native_fingerprints(finding), [&](const std::string& fingerprint) {
           return knows(fingerprint, rests_on_owner ? Severity::warning : finding.severity);
         });
}

std::optional<std::size_t> KnownFindings::first_match(const Finding& finding) const {
  for (const std::size_t i : index_.candidates_for(finding)) {
    if (suppressions_[i].matches(finding)) return i;
  }
  for (std::size_t i = 0; i < baselines_.size(); ++i) {
    if (baselines_[i].has(finding)) return suppressions_.size() + i;
  }
  return std::nullopt;
}

void KnownFindings::apply(Report& report) const {
  report.suppressions.clear();
  for (const Suppression& suppression : suppressions_) report.suppressions.push_back(suppression.source);
  for (const Baseline& baseline : baselines_) report.suppressions.push_back({.file = baseline.file});
  for (Finding& finding : report.findings) {
    // A finding is suppressed only if all its call paths are known. Otherwise the first new path is shown.
    std::set<std::size_t> used;
    auto match = first_match(finding);
    for (auto path = finding.other_paths.begin(); match && path != finding.other_paths.end(); ++path) {
      used.insert(*match);
      const auto swap_paths = [&] {
        std::swap(finding.stacks.front().stack, path->stack);
        std::swap(finding.fingerprint, path->fingerprint);
      };
      swap_paths();
      match = first_match(finding);
      if (match) swap_paths();
    }
    finding.suppressed = match.has_value();
    if (!match) continue;
    used.insert(*match);
    for (const std::size_t entry : used) ++report.suppressions[entry].hits;
  }
}

}  // namespace rdmasan
