#include <fmt/core.h>

#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "base/text.hpp"
#include "model/rules.hpp"
#include "output/formats/formats.hpp"

namespace rdmasan {
namespace {

pugi::xml_node add_case(pugi::xml_node suite, const std::string& group, const std::string& name) {
  pugi::xml_node test = suite.append_child("testcase");
  test.append_attribute("classname") = group.c_str();
  test.append_attribute("name") = printable(name).c_str();
  return test;
}

void add_outcome(pugi::xml_node test, const char* outcome, const std::string& message,
                 const std::string& text) {
  pugi::xml_node node = test.append_child(outcome);
  node.append_attribute("message") = printable(message).c_str();
  node.text() = text.c_str();
}

// Returns why the session's own test fails, whatever the findings are, or an empty string if it passes.
std::string trouble_with(const Report& report, const Style& style) {
  if (report.timed_out) return "timed out";
  if (std::string failure = report.command_failure(); !failure.empty()) return failure;
  if (!style.lacks_verdict(report)) return "";
  return report.incomplete_reasons.empty() ? "no RDMA activity was seen" : "the session is incomplete";
}

}  // namespace

// The session is one test, and each finding is another. Their names are stable, so that CI can follow them.
std::string junit_report(const Report& report, const Style& style) {
  pugi::xml_document document;
  pugi::xml_node suites = document.append_child("testsuites");
  pugi::xml_node suite = suites.append_child("testsuite");

  pugi::xml_node session = add_case(suite, "rdmasan", "session");
  std::vector<std::string> lines = caveats(report);
  lines.push_back(summary_line(report));
  const std::string trouble = trouble_with(report, style);
  if (!trouble.empty()) add_outcome(session, "error", trouble, join(lines, "\n"));
  session.append_child("system-out").text() = join(lines, "\n").c_str();

  std::size_t failures = 0;
  std::size_t skipped = 0;
  std::map<std::string, int> uses;
  for (const Finding& finding : report.findings) {
    const int use = ++uses[finding.fingerprint];
    pugi::xml_node test =
        add_case(suite, "rdmasan." + finding.rule->id,
                 fmt::format("{}{} of {} [{}]{}", finding.tests.empty() ? "" : listed(finding.tests) + ": ",
                             info(finding.resource).id, finding.owner.empty() ? "unknown" : finding.owner,
                             finding.fingerprint, use > 1 ? fmt::format(" #{}", use) : ""));
    if (finding.suppressed) {
      ++skipped;
      add_outcome(test, "skipped", "suppressed: " + finding.message, "");
    } else if (style.fails(finding)) {
      ++failures;
      add_outcome(test, "failure", finding.message, story(finding));
      test.child("failure").append_attribute("type") = finding.rule->id.c_str();
    } else {
      test.append_child("system-out").text() = story(finding).c_str();
    }
  }
  for (pugi::xml_node node : {suites, suite}) {
    node.append_attribute("name") = "rdmasan";
    node.append_attribute("tests") = report.findings.size() + 1;
    node.append_attribute("failures") = failures;
    node.append_attribute("errors") = trouble.empty() ? 0 : 1;
  }
  suite.append_attribute("skipped") = skipped;
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace rdmasan
