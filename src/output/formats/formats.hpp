#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/report.hpp"

namespace rdmasan {

// What the user has asked for, as far as it shows in a report.
struct Style {
  std::optional<Severity> fail_on = Severity::error;  // nothing: never
  bool allow_no_rdma = false;
  bool verbose = false;
  bool colour = false;
  bool worst_last = false;  // where only the end of the text stays in sight

  bool fails(const Finding& finding) const {
    return !finding.suppressed && fail_on && finding.severity >= *fail_on;
  }
  bool lacks_verdict(const Report& report) const {
    return !report.incomplete_reasons.empty() ||
           (report.verdict() == Verdict::not_observed && !allow_no_rdma);
  }
};

std::string text_report(const Report& report, const Style& style = {});
std::string json_report(const Report& report, const Style& style = {});
std::string junit_report(const Report& report, const Style& style = {});
std::string sarif_report(const Report& report, const Style& style = {});
std::string html_report(const Report& report, const Style& style = {});

// These are safe for a terminal. "error[leak]: rpcrdma never freed …".
std::string headline(const Finding& finding, bool colour = false);
// With its explanation, stacks and hint.
std::string story(const Finding& finding, bool colour = false);
// What was not seen, and which suppressions were used, a line each.
std::vector<std::string> caveats(const Report& report);
// "1 error; 30 objects created, …".
std::string summary_line(const Report& report);

struct Format {
  std::string_view name;
  std::string_view extension;
  std::string (*render)(const Report&, const Style&);
};

std::span<const Format> all_formats();

}  // namespace rdmasan
