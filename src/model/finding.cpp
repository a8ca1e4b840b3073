#include "model/finding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "model/python.hpp"
#include "model/rules.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan {
namespace {

std::string fingerprint_at(const Finding& finding, std::string_view owner, const Stack& stack) {
  Hash hash;
  hash.mix(finding.rule->id);
  hash.mix(info(finding.resource).id);
  hash.mix(owner);
  const auto first = owner_frame(stack, owner, is_inline_verb);
  int wanted = 3;
  for (std::size_t i = first.value_or(0); i < stack.size() && wanted > 0; ++i) {
    if (stack[i].inlined || (first && stack[i].module != stack[*first].module)) continue;
    hash.mix(plain_function(stack[i].function));
    --wanted;
  }
  return "v1:" + hash.text();
}

}  // namespace

std::string_view to_string(Severity severity) {
  return severity == Severity::error ? "error" : severity == Severity::warning ? "warning" : "note";
}

const Detail* find_detail(const Finding& finding, std::string_view name) {
  const auto found = std::ranges::find_if(finding.details, [&](const auto& f) { return f.first == name; });
  return found == finding.details.end() ? nullptr : &found->second;
}

std::string fingerprint_of(const Finding& finding) {
  return fingerprint_at(finding, finding.owner,
                        finding.stacks.empty() ? Stack() : finding.stacks.front().stack);
}

void set_fingerprints(Finding& finding) {
  finding.fingerprint = fingerprint_of(finding);
  for (CallPath& path : finding.other_paths)
    path.fingerprint = fingerprint_at(finding, finding.owner, path.stack);
}

std::vector<std::string> native_fingerprints(const Finding& finding) {
  // The finding does not say which stack gave its owner, so each that could have is tried.
  std::set<std::string> owners;
  for (const LabelledStack& labelled : finding.stacks) {
    const Stack native = without_python_frames(labelled.stack);
    if (native.size() == labelled.stack.size()) continue;
    if (labelled.role == "crashed" && crash_owner(labelled.stack) == finding.owner)
      owners.emplace(crash_owner(native));
    for (const Resource resource : {finding.resource, Resource::unknown}) {
      if (user_owner(labelled.stack, resource) == finding.owner) owners.emplace(user_owner(native, resource));
    }
  }
  std::vector<std::string> fingerprints;
  fingerprints.reserve(owners.size());
  for (const std::string& owner : owners)
    fingerprints.push_back(
        fingerprint_at(finding, owner, without_python_frames(finding.stacks.front().stack)));
  return fingerprints;
}

void merge_python_paths(Finding& finding) {
  if (finding.stacks.empty()) return;
  std::set<Stack> paths;
  const auto is_repeat = [&](const Stack& stack) {
    const std::span<const Frame> frames = without_interpreter(stack);
    return frames.size() < stack.size() && !paths.emplace(frames.begin(), frames.end()).second;
  };
  is_repeat(finding.stacks.front().stack);
  std::erase_if(finding.other_paths, [&](const CallPath& path) { return is_repeat(path.stack); });
}

void add_python_tests(Finding& finding) {
  const auto add = [&](const Stack& stack) {
    const std::string test = python_test_in(stack);
    if (!test.empty() && std::ranges::count(finding.tests, test) == 0) finding.tests.push_back(test);
  };
  // A later stack, such as that of a sibling's release, may be from a test that did nothing wrong.
  for (const LabelledStack& labelled : finding.stacks) {
    if (&labelled == finding.stacks.data() || labelled.role == "created") add(labelled.stack);
  }
  for (const CallPath& path : finding.other_paths) add(path.stack);
}

std::string fingerprint_with_variant(std::string_view fingerprint, std::string_view variant) {
  Hash hash;
  hash.mix(fingerprint);
  hash.mix(variant);
  return "v2:" + hash.text();
}

std::string site_key(const Finding& finding) {
  std::string key =
      fmt::format("{} {} {} {}", finding.rule->id, info(finding.resource).id, finding.owner, finding.variant);
  for (const LabelledStack& labelled : finding.stacks) {
    if (&labelled != finding.stacks.data() && labelled.role != "created") continue;
    const bool has_owner = owner_frame(labelled.stack, labelled.owner).has_value();
    // A call that is wrong in itself is the same bug whoever its caller is, so one function makes its site.
    const bool is_wrong_call = labelled.role == "detected" || labelled.role == "crashed";
    for (const Frame& frame : site_of(labelled.stack, is_wrong_call ? 1 : 2)) {
      // The ranks of a job may have different builds of rdma-core.
      if (!has_owner || !is_verbs_library(frame.module))
        key += fmt::format(" {}:{}", frame.function, frame.line != 0 ? frame.line : frame.offset);
      if (is_python_frame(frame)) key += ':' + frame.module;
    }
  }
  return key;
}

std::string without_numbers(std::string_view text) {
  std::vector<std::string> words;
  for (const std::string_view word : split(text, ' ')) {
    if (word.find_first_of("0123456789") == std::string_view::npos) words.emplace_back(word);
  }
  return join(words, " ");
}

std::string one(Resource resource) {
  const std::string_view noun = info(resource).noun;
  const bool sounds_a_vowel =
      std::string_view("aeioRX").find(noun.front()) != std::string_view::npos || noun.starts_with("un");
  return fmt::format("{} {}", sounds_a_vowel ? "an" : "a", noun);
}

std::string duration_text(Time duration) {
  const double s = seconds(duration);
  if (s < 0.9995) return fmt::format("{:.0f} ms", s * 1000);
  if (s < 120) return fmt::format("{:.1f} s", s);
  if (s < 7200) return fmt::format("{:.0f} min", s / 60);
  return fmt::format("{:.1f} h", s / 3600);
}

}  // namespace rdmasan
