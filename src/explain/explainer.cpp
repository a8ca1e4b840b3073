#include "explain/explainer.hpp"

#include <fmt/core.h>

#include "base/ascii.hpp"
#include "base/text.hpp"
#include "explain/input/lines.hpp"

namespace rdmasan::explain {
namespace {

// More than the longest phrase or pair of frames, and the prefix that may yet be taken back.
constexpr std::size_t lookahead_words = 40;
constexpr std::size_t bytes_to_tokenize = 400;
constexpr std::size_t lines_searched_in_full = 2000;
constexpr std::size_t lines_per_sample = 61;

enum MarkGroup : std::uint8_t { of_kernels = 1, of_programs = 2 };

struct LineMarks : Marks {
  LineMarks() {
    begin_groups(of_kernels);
    add_phrase_marks(*this);
    add_complaint_marks(*this);
    begin_groups(of_programs);
    add_program_marks(*this);
    begin_groups(of_kernels | of_programs);
    add("E\":[");  // the journal may give a message as a list of bytes, in which no other mark shows
  }
};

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
    without_log_[decoded.is_empty ? "is empty" : "holds no kernel log lines, and no failed verb"]
        .emplace_back(name);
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
  static const LineMarks marks;
  const unsigned marked = marks.groups_in(line);
  if (origin_ == Origin::pasted && (program_log_.awaits_more() || (marked & of_programs) != 0)) {
    program_log_.read(line);
    add_program_diagnoses();
  }
  if ((marked & of_kernels) != 0) {
    for (std::size_t i = 0; bytes_left_to_tokenize_ == 0 && i < skipped_lines_.size(); ++i)
      words_.add_line(std::exchange(skipped_lines_[oldest_skipped_ ^ i], {}));
    bytes_left_to_tokenize_ = bytes_to_tokenize + line.size();
  } else if (bytes_left_to_tokenize_ == 0 && (words_.saw_kernel_prefix() || !is_searched_for_prefix(line))) {
    skipped_lines_[oldest_skipped_] = line;
    oldest_skipped_ ^= 1;
    return;
  }
  words_.add_line(line);
  recognise(lookahead_words);
  if (bytes_left_to_tokenize_ > line.size()) {
    bytes_left_to_tokenize_ -= line.size();
    return;
  }
  const bool must_go_on = reports_.is_inside_report() ||
                          (!words_.saw_kernel_prefix() && ++lines_searched_ < lines_searched_in_full);
  // What is left in the queue may open a report, but can be read only once nothing more will follow it.
  if (!must_go_on) recognise(0);
  bytes_left_to_tokenize_ = must_go_on || reports_.is_inside_report() ? 1 : 0;
}

// A file that has gone so long without a kernel's line is probably a program's log, of which a sample will
// do.
bool Explainer::is_searched_for_prefix(std::string_view line) {
  return lines_searched_ < lines_searched_in_full || ++lines_searched_ % lines_per_sample == 0 ||
         has(line, "kernel") || has(line, "[ ");
}

bool Explainer::recognise(std::size_t lookahead) {
  const bool belonged = reports_.read(words_, lookahead);
  for (const Record& record : reports_.take_records()) {
    if (record.kind == Kind::boot) {
      incidents_.end_log();
      continue;
    }
    auto diagnosis = diagnose(record, origin_);
    has_records_ |= diagnosis || record.has_frames();
    if (!diagnosis) continue;
    diagnosis->finding.tests = tests_;
    incidents_.add(std::move(*diagnosis));
  }
  return belonged;
}

// A program prints only some of its failures, so its log is never called clean.
void Explainer::add_program_diagnoses() {
  for (Diagnosis& diagnosis : program_log_.take_diagnoses()) {
    has_records_ |= diagnosis.finding.severity != Severity::note;
    incidents_.add(std::move(diagnosis));
  }
}

void Explainer::end_log() {
  recognise(0);
  reports_.finish();
  recognise(0);
  reports_ = {};
  program_log_.finish();
  add_program_diagnoses();
  incidents_.end_log();
  skipped_lines_ = {};
  lines_searched_ = 0;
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
    report.not_observed = join(lines, "; ") +
                          ". Give it the output of `dmesg` or `journalctl -k`, the log of a program that "
                          "failed, or a mail that quotes either";
  }
  return report;
}

}  // namespace rdmasan::explain
