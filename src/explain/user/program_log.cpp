#include "explain/user/program_log.hpp"

#include "base/ascii.hpp"
#include "base/text.hpp"
#include "explain/input/characters.hpp"
#include "explain/user/advice.hpp"

namespace rdmasan::explain {
namespace {

// A mailer breaks a line before the word that would pass some column between these two.
constexpr std::size_t narrowest_wrap = 60;
constexpr std::size_t widest_wrap = 100;
constexpr std::size_t max_message_lines = 4;
constexpr std::size_t longest_quote = 300;

const Marks& verb_marks() {
  static const Marks marks = [] {
    Marks found;
    add_failed_verb_marks(found);
    return found;
  }();
  return marks;
}

// Returns whether a line begins with a time, a rank or a program's name, as the rest of a wrapped line does
// not.
bool begins_with_tag(std::string_view line) {
  const std::string_view first = line.substr(0, line.find(' '));
  const bool is_of_sentence =
      fits_any(first, "failed: failed, error: errno: status: 0x* *ERROR*: *WARNING*: ibv_* rdma_* mlx5dv_*");
  return !is_of_sentence &&
         (first.starts_with('[') || first.ends_with(':') || std::ranges::count(first, ':') > 1) &&
         !first.ends_with("):") && !has(first, "=");
}

}  // namespace

void ProgramLog::read(std::string_view raw_line) {
  std::string plain;
  append_plain_characters(plain, raw_line);
  if (plain.empty()) read_plain("");
  for (const std::string_view line : split(plain, '\n')) read_plain(line);
}

void ProgramLog::read_plain(std::string_view line) {
  const bool is_heaps = heap_.read(line);
  add_leaks();
  if (is_heaps) return end_message();
  const std::size_t width = line.size();
  line.remove_prefix(std::min(line.find_first_not_of(" >"), line.size()));
  if (is_continued_by(line)) {
    message_.append(" ").append(line);
    ++message_lines_;
  } else {
    end_message();
    if (!verb_marks().may_be_in(line)) return;
    message_ = line;
    message_lines_ = 1;
  }
  last_width_ = width;
  std::optional<FailedVerb> failed = read_failed_verb(message_);
  const bool is_whole = failed && (failed->error != 0 || failed->status);
  if (is_whole || !failed_) {
    failed_ = std::move(failed);
    failure_length_ = message_.size();
  }
  if (is_whole) end_message();
}

bool ProgramLog::is_continued_by(std::string_view line) const {
  if (message_.empty() || line.empty() || message_lines_ == max_message_lines) return false;
  const std::size_t with_next_word = last_width_ + 1 + std::min(line.find(' '), line.size());
  if (with_next_word < narrowest_wrap || last_width_ > widest_wrap || begins_with_tag(line) ||
      begins_library_message(line))
    return false;
  // The line may be a failure of its own.
  return !verb_marks().may_be_in(line) ||
         (!failed_ &&
          (begins_library_message(message_ + ' ' + std::string(line)) || !read_failed_verb(line)));
}

void ProgramLog::end_message() {
  if (failed_) {
    Diagnosis& diagnosis = diagnoses_.emplace_back(diagnose(*failed_));
    diagnosis.line = message_.substr(0, std::min(failure_length_, longest_quote)) +
                     (failure_length_ > longest_quote ? "..." : "");
  }
  failed_.reset();
  message_.clear();
}

void ProgramLog::add_leaks() {
  for (HeapLeak& leak : heap_.take_leaks()) {
    if (std::optional<Diagnosis> diagnosis = diagnose(std::move(leak)))
      diagnoses_.push_back(std::move(*diagnosis));
  }
}

void ProgramLog::finish() {
  end_message();
  heap_.finish();
  add_leaks();
}

void add_program_marks(Marks& marks) {
  add_failed_verb_marks(marks);
  add_heap_report_marks(marks);
}

}  // namespace rdmasan::explain
