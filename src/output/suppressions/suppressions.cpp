#include "output/suppressions/suppressions.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "model/python.hpp"
#include "model/rules.hpp"

namespace rdmasan {
namespace {

constexpr std::size_t max_line_bytes = 4096;

// A "#" inside a word begins no comment, because names such as "{lambda()#1}" have one.
std::string_view without_comment(std::string_view line) {
  for (std::size_t at = line.find('#'); at != std::string_view::npos; at = line.find('#', at + 1)) {
    if (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t') return line.substr(0, at);
  }
  return line;
}

// Trims white space, including the no-break spaces that come with a paste from a web page.
std::string_view trim_spaces(std::string_view text) {
  constexpr std::string_view no_break = "\xc2\xa0";
  text = trim(text);
  while (text.starts_with(no_break)) text = trim(text.substr(no_break.size()));
  while (text.ends_with(no_break)) text = trim(text.substr(0, text.size() - no_break.size()));
  return text;
}

Suppression parse_line(std::string_view line, SuppressionUse source) {
  const auto mistake = [&](const std::string& cause, const std::string& remedy) {
    return Failure(fmt::format("{}:{}: {}", source.file, source.line, cause), remedy, exit_code::usage);
  };
  const std::string form = "write one RULE:PATTERN on each line, such as leak:rpcrdma_*";
  if (line.size() > max_line_bytes)
    throw mistake(fmt::format("the line is longer than {} bytes", max_line_bytes), form);
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos) throw mistake(fmt::format("`{}` has no colon", line), form);
  const std::string rule(trim_spaces(line.substr(0, colon)));
  std::string_view pattern = trim_spaces(line.substr(colon + 1));
  source.text = fmt::format("{}:{}", rule, pattern);
  // LeakSanitizer's anchors are accepted and dropped, because our patterns always match whole names.
  if (pattern.starts_with('^')) pattern.remove_prefix(1);
  if (pattern.ends_with('$')) pattern.remove_suffix(1);
  if (pattern.empty()) throw mistake("there is no pattern after the colon", form);
  const auto is_named = [&](const RuleEntry* entry) {
    return ::fnmatch(rule.c_str(), entry->id.c_str(), 0) == 0;
  };
  if (std::ranges::none_of(all_rules(), is_named)) {
    throw mistake(fmt::format("there is no rule `{}`", rule),
                  "choose one that `rdmasan rules` lists, or * for all");
  }
  return {std::move(source), rule, std::string(pattern)};
}

// Returns a pattern for the owner's function, or nothing if that is unknown or, like `main`, too general.
std::optional<std::string> pattern_for(const Finding& finding, const Stack& stack) {
  if (stack.empty()) return std::nullopt;
  const auto frame = owner_frame(stack, finding.stacks.front().owner);
  std::string pattern(frame ? plain_function(stack[*frame].function) : "");
  if (pattern.empty() || pattern == "main" || pattern.size() > max_line_bytes / 2) return std::nullopt;
  // Every Python program has functions such as <module> and __init__.
  if (is_python_frame(stack[*frame]) && (pattern.starts_with('<') || pattern.starts_with("__")))
    return std::nullopt;
  const auto is_special = [](unsigned char c) { return c < ' ' || c > '~' || std::strchr("*[\\#^$", c); };
  std::replace_if(pattern.begin(), pattern.end(), is_special, '?');
  return trim(pattern) == pattern ? std::optional(pattern) : std::nullopt;
}

}  // namespace

bool Suppression::matches(const Finding& finding) const {
  if (::fnmatch(rule.c_str(), finding.rule->id.c_str(), 0) != 0) return false;
  const auto is = [&](std::string_view name) {
    return !name.empty() &&
           (name == pattern || ::fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0);
  };
  const auto is_frame = [&](const Frame& frame) {
    const std::string_view function = plain_function(frame.function);
    if (is(frame.function) || is(function) || is(function.substr(0, function.find('('))) || is(frame.module))
      return true;
    // Any tail of the path may match, because the path's start depends on where the code was built.
    for (std::string_view file = frame.file;; file.remove_prefix(file.find('/') + 1)) {
      if (is(file)) return true;
      if (file.find('/') == std::string_view::npos) return false;
    }
  };
  const auto has_frame = [&](const LabelledStack& one) { return std::ranges::any_of(one.stack, is_frame); };
  const auto is_fingerprint = [&](const std::string& fingerprint) {
    return pattern == fingerprint ||
           (pattern.starts_with("v2:") && pattern == fingerprint_with_variant(fingerprint, finding.variant));
  };
  const bool names_fingerprint = pattern.starts_with("v1:") || pattern.starts_with("v2:");
  return pattern == "*" || is_fingerprint(finding.fingerprint) || is(finding.owner) ||
         (names_fingerprint && std::ranges::any_of(native_fingerprints(finding), is_fingerprint)) ||
         std::ranges::any_of(finding.stacks, has_frame);
}

std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& file) {
  std::vector<Suppression> suppressions;
  std::size_t number = 0;
  for (const std::string_view line : split(text, text.find('\n') == std::string_view::npos ? '\r' : '\n')) {
    ++number;
    const std::string_view entry = trim_spaces(without_comment(trim_spaces(line)));
    if (!entry.empty()) suppressions.push_back(parse_line(entry, {.file = file, .line = number}));
  }
  return suppressions;
}

std::string generate_suppressions(const Report& report) {
  std::string text = "# For rdmasan --suppressions. Delete an entry when its bug is fixed.\n";
  std::set<std::string> entries;
  for (const Finding& finding : report.findings) {
    if (finding.severity == Severity::note) continue;
    std::string lines;
    const auto add = [&](const std::string& fingerprint, const Stack& stack) {
      const std::string entry = finding.rule->id + ':' + pattern_for(finding, stack).value_or(fingerprint);
      if (entries.insert(entry).second) lines += entry + '\n';
    };
    add(finding.fingerprint, finding.stacks.empty() ? Stack() : finding.stacks.front().stack);
    for (const CallPath& path : finding.other_paths) add(path.fingerprint, path.stack);
    if (!lines.empty()) text += fmt::format("\n# {}\n{}", printable(finding.message), lines);
  }
  return text;
}

}  // namespace rdmasan
