#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "model/rules.hpp"
#include "output/formats/formats.hpp"
#include "output/formats/json.hpp"

namespace rdmasan {
namespace {

// In a SARIF message, braces are placeholders and "[…](…)" is a link.
Json message(std::string_view text) {
  const bool could_link = text.find("](") != std::string_view::npos;
  std::string literal;
  for (const char c : text) {
    if (c == '{' || c == '}') literal += c;
    if (could_link && (c == '[' || c == ']' || c == '\\')) literal += '\\';
    literal += c;
  }
  return {{"text", literal}};
}

// Code hosts match a result to a file only by its path inside the checkout.
std::string uri_of(const std::string& file) {
  std::error_code ignored;
  const fs::path whole = fs::path(file).lexically_normal();
  const fs::path inside = whole.lexically_relative(fs::current_path(ignored));
  const std::string path = inside.empty() || *inside.begin() == ".." ? whole : inside;
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char c : path) {
    const bool is_plain = std::isalnum(c) != 0 ||
                          std::string_view("/-._~").find(static_cast<char>(c)) != std::string_view::npos;
    uri += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return uri;
}

Json location_of(const Frame& frame) {
  Json location = Json::object();
  if (!frame.file.empty()) {
    location["physicalLocation"]["artifactLocation"]["uri"] = uri_of(frame.file);
    if (frame.line > 0) location["physicalLocation"]["region"]["startLine"] = frame.line;
  }
  const std::string name = frame.function.empty() ? fmt::format("0x{:x}", frame.offset) : frame.function;
  location["logicalLocations"].push_back(
      {{"name", name}, {"fullyQualifiedName", frame.module + '!' + name}, {"kind", "function"}});
  return location;
}

Json result_of(const Finding& finding) {
  std::vector<std::string> sentences{finding.message};
  if (!finding.tests.empty()) sentences.push_back("in " + listed(finding.tests));
  if (!finding.ranks.empty()) sentences.push_back("on " + ranks_text(finding.ranks));
  sentences.insert(sentences.end(), finding.explanation.begin(), finding.explanation.end());
  if (!finding.hint.empty()) sentences.push_back("hint: " + finding.hint);
  Json result{{"ruleId", finding.rule->id},
              {"level", to_string(finding.severity)},
              {"message", message(printable(join(sentences, "; ")))},
              {"partialFingerprints",
               {{"rdmasan/v1", finding.fingerprint},
                {"rdmasan/v2", fingerprint_with_variant(finding.fingerprint, finding.variant)}}},
              {"suppressions", finding.suppressed ? Json::array({{{"kind", "external"}}}) : Json::array()},
              {"properties",
               {{"resource", info(finding.resource).id},
                {"owner", finding.owner},
                {"count", finding.count},
                {"ranks", finding.ranks}}}};
  for (const LabelledStack& labelled : finding.stacks) {
    if (labelled.stack.empty()) continue;
    Json place = location_of(labelled.stack[owner_frame(labelled.stack, labelled.owner).value_or(0)]);
    place["message"] = message(printable(labelled.caption));
    Json stack{{"message", place["message"]}};
    for (const Frame& frame : labelled.stack)
      stack["frames"].push_back({{"location", location_of(frame)}, {"module", frame.module}});
    // SARIF allows no repeats in `stacks` or in `relatedLocations`.
    Json& stacks = result["stacks"];
    if (std::find(stacks.begin(), stacks.end(), stack) != stacks.end()) continue;
    stacks.push_back(std::move(stack));
    place["id"] = stacks.size();
    result[result.contains("locations") ? "relatedLocations" : "locations"].push_back(std::move(place));
  }
  return result;
}

}  // namespace

std::string sarif_report(const Report& report, const Style& style) {
  Json driver{{"name", "rdmasan"}, {"version", version}};
  for (const RuleEntry* rule : all_rules()) {
    driver["rules"].push_back(
        {{"id", rule->id},
         {"shortDescription", message(rule->summary)},
         {"fullDescription", message(rule->fires)},
         {"help", message(fmt::format("{} It spares: {}", rule->fires, rule->spares))}});
  }
  Json invocation{{"executionSuccessful", !style.lacks_verdict(report)}};
  for (const std::string& line : caveats(report)) {
    invocation["toolExecutionNotifications"].push_back(
        {{"level", line.starts_with("incomplete") ? "error" : "note"}, {"message", message(line)}});
  }
  Json results = Json::array();
  for (const Finding& finding : report.findings) results.push_back(result_of(finding));
  Json run{{"tool", {{"driver", std::move(driver)}}},
           {"invocations", Json::array({std::move(invocation)})},
           {"results", std::move(results)},
           {"properties", {{"verdict", to_string(report.verdict())}}}};
  Json document{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                {"version", "2.1.0"},
                {"runs", Json::array({std::move(run)})}};
  make_printable(document);
  return dump(document, 2);
}

}  // namespace rdmasan
