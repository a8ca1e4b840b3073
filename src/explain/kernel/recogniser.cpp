#include "explain/kernel/recogniser.hpp"

#include <cmath>

#include "base/ascii.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan::explain {
namespace {

constexpr std::size_t usual_patience = 300;
constexpr std::size_t long_patience = 1500;  // for a list of modules, or lockdep's essay
constexpr std::size_t usual_frames = 16;
constexpr std::size_t max_frames = 96;
constexpr std::size_t max_sections = 12;
constexpr std::size_t max_objects = 256;
constexpr double longest_overlap = 2;  // seconds between the headers of two reports that are printed at once

// Without an offset or an underscore, only these can be distinguished from prose.
bool is_one_word_function(std::string_view word) {
  if (word.starts_with('k'))
    return word == "kthread" || word == "kmalloc" || word == "kzalloc" || word == "kcalloc" ||
           word == "kstrdup";
  if (word.starts_with('v')) return word == "vmalloc" || word == "vzalloc";
  return word == "schedule" || word == "msleep" || word == "panic" || word == "nfsd";
}

// Most words in the middle of a line are numbers, registers and the names of modules, and this rules them out
// quickly. A name with no offset, underscore or address is not believed there.
bool may_be_frame(const Words& words) {
  const Word& word = words.at(0);
  const std::string_view text = words[0];
  if (word.starts_line || word.follows_address || text == "?") return true;
  if (!word.is_compound) return is_one_word_function(text);
  return text.find('+') != text.npos || text.find('_') != text.npos || (text.size() > 5 && text[4] == ':');
}

bool is_stack_marker(std::string_view word) {
  return word.starts_with("0x") || word == "from" ||
         (word.starts_with('<') && fits_any(word, "<TASK> <IRQ> <NMI> </NMI>"));
}

// "6.1.0-59-amd64", which stands before the build's number.
bool is_release(const Words& words) {
  return words[0].size() >= 5 && words[0][1] == '.' && is_digit(words[0][0]) && words[1].starts_with('#');
}

}  // namespace

// This runs for every word, so what few words need is kept out of line.
bool Recogniser::step(Words& words) {
  static const Patterns& phrases = phrase_patterns();
  static const Patterns& complaints = complaint_patterns();
  const std::string_view word = words[0];
  position_ = words.position();
  std::optional<std::size_t> length = phrases.may_start_with(word) ? try_phrase(words) : std::nullopt;
  const bool is_complaint = !length && complaints.may_start_with(word) && (length = try_complaint(words));
  if (!length) length = may_be_frame(words) ? take_frame(words) : 0;
  const bool belonged = *length > 0 || (open_ && phase_ != Phase::after_stack);
  if (*length > 0 && !is_complaint) {
    unmatched_words_ = 0;
  } else if (open_) {
    if (open_->kernel.empty() && is_release(words)) open_->kernel = words[0];
    if (!is_stack_marker(word) && ++unmatched_words_ > max_unmatched_words_) close();
  }
  words.drop(std::max<std::size_t>(*length, 1));
  return belonged;
}

[[gnu::noinline]] std::optional<std::size_t> Recogniser::try_phrase(const Words& words) {
  const auto match = match_phrase(words);
  if (!match) return std::nullopt;
  if (match->phrase->cue == Cue::header || match->phrase->cue == Cue::warning_site) {
    const Heading heading{words_text(words, 0, match->length), words.at(0).time};
    has_echo_ = std::exchange(last_heading_, heading) == heading;
  }
  return take_phrase(*match, words);
}

[[gnu::noinline]] std::optional<std::size_t> Recogniser::try_complaint(const Words& words) {
  const std::optional<Complaint> complaint = read_complaint(words);
  if (!complaint) return std::nullopt;
  add_line({.kind = Kind::complaint, .complaint = complaint}, words.at(0));
  return complaint->length;
}

std::optional<std::uint64_t> Recogniser::first_open() const {
  if (overlapped_) return overlapped_->position;
  return open_ ? std::optional(open_->position) : std::nullopt;
}

void Recogniser::close() {
  for (std::optional<Record>* record : {&overlapped_, &open_}) {
    if (*record) records_.push_back(std::move(**record));
    record->reset();
  }
}

// A record of one line may stand in the middle of a report, which goes on.
void Recogniser::add_line(Record record, const Word& word) {
  record.position = position_;
  record.time = word.time;
  records_.push_back(std::move(record));
}

Record& Recogniser::open(Kind kind, const Word& word) {
  // Either the paste was trimmed, or two CPUs are printing at once. What follows will show which.
  const bool overlaps =
      open_ && open_->has_header && (is_open(Kind::warning) || is_open(Kind::crash)) &&
      (phase_ == Phase::heading || phase_ == Phase::stack) && word.caller == 0 &&
      (!word.time || !open_->time || std::abs(*word.time - *open_->time) <= longest_overlap);
  std::optional<Record> unfinished =
      overlaps && (kind == Kind::warning || kind == Kind::crash) ? std::exchange(open_, {}) : std::nullopt;
  close();
  overlapped_ = std::move(unfinished);
  phase_ = Phase::heading;
  max_unmatched_words_ = kind == Kind::crash ? long_patience : usual_patience;
  return open_.emplace(Record{.kind = kind, .position = position_, .time = word.time});
}

// The lines of two reports have turned out to be mixed, so no frame can be given to either.
void Recogniser::tangle() {
  if (!open_ || has_echo_) return;
  open_->is_tangled = true;
  for (Section& section : open_->sections) {
    std::ranges::move(section.frames, std::back_inserter(open_->stale));
    section.frames.clear();
  }
  if (overlapped_ && !overlapped_->has_frames()) overlapped_->is_tangled = true;
}

bool Recogniser::takes_more_stacks() const {
  return is_open(Kind::crash) || is_open(Kind::stall) || is_open(Kind::slab) || (open_ && open_->is_tangled);
}

// The record that a line from above a stack belongs to: the open one, or else one whose header is missing.
Record& Recogniser::heading(Kind kind, const Word& word) {
  if (!open_) return open(kind, word);
  const Kind current = open_->kind;
  const bool is_other_report =
      kind == Kind::bare
          ? current == Kind::kmemleak || current == Kind::refcount_wait || current == Kind::restrack
          : current != kind && (current != Kind::bare || open_->has_frames());
  const bool had_stack =
      phase_ == Phase::after_stack || (phase_ == Phase::stack && open_->has_frames() &&
                                       (open_->sections.back().was_announced || !open_->has_header));
  if (is_other_report || (had_stack && !takes_more_stacks())) return open(kind, word);
  if (kind != Kind::bare) open_->kind = kind;
  return *open_;
}

void Recogniser::begin_section(std::string_view role, bool was_announced) {
  if (!open_ || phase_ == Phase::ignoring_stack) return;
  const bool has_room = open_->sections.size() < max_sections;
  if (has_room) open_->sections.push_back({std::string(role), {}, was_announced});
  phase_ = has_room ? Phase::stack : Phase::ignoring_stack;
}

std::size_t Recogniser::take_phrase(const Match& match, const Words& words) {
  const Phrase& phrase = *match.phrase;
  const Word& first = words.at(0);
  switch (phrase.cue) {
    case Cue::header: take_header(match, words); break;
    case Cue::giveaway:
      if (!open_ || is_open(Kind::bare) || open_->has_frames()) heading(phrase.kind, first);
      break;
    case Cue::end_of_oops:
      if (open_ && is_open(Kind::bare)) open_->kind = Kind::crash;
      if (open_ && is_open(Kind::crash)) open_->is_oops = true;
      break;
    case Cue::warning_site: return take_warning(match, words);
    case Cue::panic: take_panic(match, words); break;
    case Cue::site: return take_site(match, words);
    case Cue::stack: take_stack(phrase, first); break;
    case Cue::tracked_object: {
      Record& record = open_ && is_open(Kind::restrack) ? *open_ : open(Kind::restrack, first);
      if (record.objects.size() < max_objects)
        record.objects.push_back({std::string(words[2]), match.subject, words[1] == "User"});
      break;
    }
    case Cue::removal:
      if (!words.previous().ends_with(':')) return 0;
      add_line({.kind = Kind::removal,
                .removal = Removal{std::string(stripped(words.previous(), ":")), match.subject, first.time}},
               first);
      break;
    case Cue::boot:
      if (!first.starts_message) return 0;
      close();
      add_line({.kind = Kind::boot}, first);
      break;
    case Cue::taints: take_taints(words); break;
    case Cue::unloaded_module:
      if (open_) open_->last_unloaded = match.subject.substr(0, match.subject.find_first_of("(]"));
      break;
    case Cue::next_task:
      if (words[0].starts_with("/proc/") && !has(words[0], "/stack")) return 0;
      if (open_ && open_->has_frames() && (is_open(Kind::bare) || !words[0].starts_with("0x"))) close();
      break;
    case Cue::cpu:
      if (Record& record = heading(Kind::bare, first); record.task.empty()) record.task = match.subject;
      break;
    case Cue::task:
      if (open_ && open_->task.empty()) open_->task = match.subject;
      break;
    case Cue::task_state:
      // Each task of a sysrq dump is a record of its own.
      if (takes_more_stacks() && open_ && open_->has_frames()) close();
      heading(Kind::bare, first).task = words[0].substr(words[0].find(':') + 1);
      break;
    case Cue::leak_detail:
      if (words[0] == "comm" && !words[1].starts_with('"')) return 0;
      if (Record& record = heading(Kind::kmemleak, first); words[0] == "comm")
        record.task = stripped(words[1], "\",");
      break;
    case Cue::modules:
      if (phase_ == Phase::heading || is_open(Kind::crash)) max_unmatched_words_ = long_patience;
      break;
    case Cue::side_stack:
      if (!is_open(Kind::crash)) open(Kind::crash, first).title = "KASAN found a bad access";
      begin_section(phrase.title, true);
      break;
    case Cue::bystander:
      // What the other CPUs happened to be doing matters only if one of them is the one that stalled.
      if (!open_) open(Kind::bare, first);
      if (!is_open(Kind::stall)) phase_ = Phase::ignoring_stack;
      break;
    case Cue::end_of_interrupt:
      // The task that an interrupt struck has no part in what the handler did. In a stall, it is the culprit.
      if (open_ && open_->has_frames() && phase_ == Phase::stack &&
          (is_open(Kind::warning) || is_open(Kind::oom) || (is_open(Kind::crash) && open_->site)))
        begin_section("interrupted", true);
      break;
    case Cue::end_of_stack:
      // An oops in a system call, on an old kernel, shows user space's registers first.
      if (phase_ != Phase::heading || words[0] == "end") phase_ = Phase::after_stack;
      if (open_ && words[0] == "end") open_->has_end_marker = true;
      max_unmatched_words_ = usual_patience;
      break;
    case Cue::boundary:
      // In the middle of a stack, it may be the start of a report that overlaps this one.
      if (open_ && (open_->has_frames() || !open_->objects.empty() || open_->is_tangled) &&
          !is_open(Kind::slab) && (phase_ != Phase::stack || words[match.length + 1] != "WARNING:"))
        close();
      break;
    case Cue::not_a_frame:
    case Cue::ignored: break;
  }
  return match.length;
}

void Recogniser::take_stack(const Phrase& phrase, const Word& word) {
  // Lockdep says "stack backtrace:", and people say "backtrace:" of anything.
  if (phrase.pattern == "backtrace:" && !is_open(Kind::kmemleak)) return;
  if (phrase.pattern == "leaked reference." && !is_open(Kind::refcount_wait)) return;
  // A second "Call Trace:" is the one that an overlapped report had yet to print. Frames before the first are
  // the rest of that report's stack.
  if (open_ && open_->has_header && phrase.kind == Kind::bare && !open_->sections.empty()) {
    const Section& last = open_->sections.back();
    const bool is_doubled = last.was_announced && last.frames.empty() && open_->stale.empty() &&
                            phase_ == Phase::stack && last.role == "detected";
    const bool was_owed =
        overlapped_ && overlapped_->sections.empty() && last.was_announced && !open_->panicked;
    const bool follows_rest = overlapped_ && !overlapped_->sections.empty() && !last.was_announced &&
                              last.frames.size() > 1 && !has(open_->title, "lockdep");
    if (is_doubled || was_owed || follows_rest) tangle();
  }
  if (phrase.kind != Kind::refcount_wait || !is_open(Kind::refcount_wait)) heading(phrase.kind, word);
  if (phase_ != Phase::ignoring_stack) max_unmatched_words_ = usual_patience;
  begin_section("detected", true);
}

// A frame that is quoted in a sentence is not part of a stack, nor is every word that could name a function.
bool Recogniser::is_believable(const ReadFrame& read, const Words& words) const {
  const bool in_stack = open_ && (phase_ == Phase::stack || phase_ == Phase::ignoring_stack);
  const std::string_view name = read.function;
  if (!read.is_certain && !has(name, "_") && !is_one_word_function(name)) return false;
  if (in_stack && unmatched_words_ == 0 && (read.is_certain || !words.at(0).starts_line)) return true;
  const bool fills_line = words.at(0).starts_line && words.at(read.length).starts_line;
  if (read.is_certain && (fills_line || words.at(0).is_from_proc)) return true;
  const auto next = read_frame(words, read.length);
  if (read.is_certain) return next && next->is_certain;
  if (!in_stack) return fills_line && next && next->is_certain && words.at(0).starts_line && !open_;
  return fills_line || (next && (next->is_certain || has(next->function, "_")));
}

[[gnu::noinline]] std::size_t Recogniser::take_frame(const Words& words) {
  const auto read = read_frame(words, 0);
  if (!read || !is_believable(*read, words)) return 0;
  const bool ends_stack = !read->is_stale && is_outermost(read->function);
  const bool is_behind_stack = open_ && phase_ == Phase::after_stack;
  const bool trails_stack = is_behind_stack && (ends_stack || (unmatched_words_ == 0 && read->is_stale));
  if (trails_stack || (open_ && phase_ == Phase::ignoring_stack)) return read->length;

  // No stack goes on behind its outermost frame, so this is the overlapped report's.
  if (is_behind_stack && overlapped_ && unmatched_words_ == 0 && !open_->has_end_marker) tangle();
  const bool has_no_stacks =
      is_open(Kind::restrack) || (is_open(Kind::refcount_wait) && phase_ == Phase::heading);
  if (!open_ || has_no_stacks || (phase_ == Phase::after_stack && !takes_more_stacks()))
    open(Kind::bare, words.at(0));
  if (phase_ != Phase::stack) begin_section("related", false);
  if (!open_ || phase_ != Phase::stack) return read->length;

  Stack& frames = read->is_stale || open_->is_tangled ? open_->stale : open_->sections.back().frames;
  frames.reserve(usual_frames);
  if (frames.size() < max_frames) frames.push_back(read->frame());
  open_->is_from_proc |= words.at(0).is_from_proc;
  if (ends_stack) phase_ = Phase::after_stack;
  return read->length;
}

}  // namespace rdmasan::explain
