#include "explain/explainer.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "explain/input/lines.hpp"

namespace rdmasan::explain {
namespace {

// More than the longest phrase or pair of frames, and the prefix that may yet be taken back.
constexpr std::size_t lookahead_words = 40;
constexpr std::size_t bytes_to_tokenize = 400;

void add_lines(std::vector<std::string>& lines,
               const std::map<std::string, std::vector<std::string>>& inputs) {
  for (const auto& [problem, names] : inputs)
    lines.push_back(fmt::format("{}{} {}", names.size() > 1 ? "each of " : "", listed(names), problem));
}

}  // namespace

void Explainer::read(std::string_view name, const Blocks& blocks) {
  Lines lines([this](std::string_view line) { read_line(line); });
  const Decoded decoded = decode(blocks, [&](std::string_view text) { lines.feed(text); });
  lines.finish();
  end_log();
  const bool is_log = std::exchange(has_records_, false) || words_.saw_kernel_prefix();
  saw_log_ |= is_log;
  words_.start_file();
  if (!decoded.problem.empty()) {
    unread_[decoded.problem].emplace_back(name);
  } else if (!is_log && decoded.looks_binary) {
    unread_["is binary data, not a kernel log"].emplace_back(name);
  } else if (!is_log) {
    without_log_[decoded.is_empty ? "is empty" : "holds no kernel log lines"].emplace_back(name);
  }
}

void Explainer::read(std::string_view name, std::string_view bytes) {
  read(name, [&bytes] {
    const std::string_view block = bytes.substr(0, block_size);
    bytes.remove_prefix(block.size());
    return block;
  });
}

bool Explainer::read_message(std::string_view message) {
  saw_log_ = true;
  words_.add_line(message);
  return recognise(0);
}

void Explainer::begin_test(const std::string& name) {
  end_log();
  tests_ = {name};
}

void Explainer::read_line(std::string_view line) {
  if (may_begin_report(line)) {
    // A wrapped report may have begun on the line before.
    if (bytes_left_to_tokenize_ == 0) words_.add_line(skipped_line_);
    skipped_line_.clear();
    bytes_left_to_tokenize_ = bytes_to_tokenize + line.size();
  } else if (bytes_left_to_tokenize_ == 0 && words_.saw_kernel_prefix()) {
    skipped_line_ = line;
    return;
  }
  words_.add_line(line);
  recognise(lookahead_words);
  if (bytes_left_to_tokenize_ > line.size()) {
    bytes_left_to_tokenize_ -= line.size();
    return;
  }
  const bool must_go_on = recogniser_.is_inside_report() || !words_.saw_kernel_prefix();
  // What is left in the queue may open a report, but can be read only once nothing more will follow it.
  if (!must_go_on) recognise(0);
  bytes_left_to_tokenize_ = must_go_on || recogniser_.is_inside_report() ? 1 : 0;
}

bool Explainer::recognise(std::size_t lookahead) {
  const bool belonged = recogniser_.read(words_, lookahead);
  for (const Record& record : recogniser_.take_records()) {
    auto diagnosis = diagnose(record, origin_);
    has_records_ |= diagnosis || record.has_frames();
    if (!diagnosis) continue;
    diagnosis->finding.tests = tests_;
    incidents_.add(std::move(*diagnosis));
  }
  return belonged;
}

void Explainer::end_log() {
  recognise(0);
  recogniser_.finish();
  recognise(0);
  incidents_.end_incident();
  skipped_line_.clear();
  bytes_left_to_tokenize_ = 0;
}

Report Explainer::report() const {
  Explainer ended = *this;
  ended.end_log();
  Report report;
  ended.incidents_.conclude(report);
  arrange(report.findings);
  add_lines(report.incomplete_reasons, unread_);
  if (saw_log_) {
    add_lines(report.observed.unchecked, without_log_);
  } else {
    std::vector<std::string> lines;
    add_lines(lines, unread_);
    add_lines(lines, without_log_);
    report.not_observed =
        join(lines, "; ") + ". Give it the output of `dmesg` or `journalctl -k`, or a mail that quotes it";
  }
  return report;
}

}  // namespace rdmasan::explain
