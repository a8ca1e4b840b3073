#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/report.hpp"

namespace rdmasan {

std::string text_report(const Report& report);
std::string json_report(const Report& report);

// "error[leak]: rpcrdma never freed …", safe for a terminal.
std::string headline(const Finding& finding);
// With its explanation, stacks and hint.
std::string story(const Finding& finding);

struct Format {
  std::string_view name;
  std::string_view extension;
  std::string (*render)(const Report&);
};

std::span<const Format> all_formats();

}  // namespace rdmasan
