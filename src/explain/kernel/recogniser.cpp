#include "explain/kernel/recogniser.hpp"

#include "base/ascii.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan::explain {
namespace {

constexpr std::size_t usual_patience = 300;
constexpr std::size_t long_patience = 1500;  // for a list of modules, or lockdep's essay
constexpr std::size_t max_frames = 96;
constexpr std::size_t max_sections = 12;
constexpr std::size_t max_objects = 256;
constexpr std::size_t longest_title = 12;

// Without an offset or an underscore, only these can be distinguished from prose.
constexpr std::string_view one_word_functions =
    "kthread schedule kmalloc kzalloc kcalloc kstrdup vmalloc vzalloc msleep panic nfsd";
constexpr std::string_view stack_markers = "<TASK> <IRQ> <NMI> </NMI> 0x* from";

std::string words_text(const Words& words, std::size_t from, std::size_t to) {
  std::string text;
  for (std::size_t i = from; i < to; ++i) text.append(i == from ? "" : " ").append(words[i]);
  return text;
}

// "6.1.0-59-amd64", which stands before the build's number.
bool is_release(const Words& words) {
  return words[1].starts_with('#') && words[0].size() >= 5 && is_digit(words[0][0]) && words[0][1] == '.';
}

}  // namespace

bool Recogniser::read(Words& words, std::size_t lookahead) {
  bool belonged = false;
  while (words.size() > lookahead) {
    const auto match = match_phrase(words);
    std::size_t length = match ? take_phrase(*match, words) : take_frame(words);
    belonged |= length > 0 || (open_ && phase_ != Phase::after_stack);
    if (length > 0) {
      unmatched_words_ = 0;
    } else if (open_) {
      if (open_->kernel.empty() && is_release(words)) open_->kernel = words[0];
      if (!fits_any(words[0], stack_markers) && ++unmatched_words_ > max_unmatched_words_) close();
    }
    words.drop(std::max<std::size_t>(length, 1));
  }
  return belonged;
}

void Recogniser::finish() {
  close();
  removal_.reset();
}

void Recogniser::close() {
  if (open_) records_.push_back(std::move(*open_));
  open_.reset();
}

Record& Recogniser::open(Kind kind, const Word& word) {
  close();
  phase_ = Phase::heading;
  max_unmatched_words_ = kind == Kind::crash ? long_patience : usual_patience;
  return open_.emplace(Record{.kind = kind, .time = word.time, .removal = removal_});
}

bool Recogniser::takes_more_stacks() const {
  return is_open(Kind::crash) || is_open(Kind::stall) || is_open(Kind::slab);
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
      removal_ = Removal{std::string(stripped(words.previous(), ":")), match.subject, first.time};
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
      if (phase_ == Phase::heading) max_unmatched_words_ = long_patience;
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
      if (open_ && (open_->has_frames() || !open_->objects.empty()) && !is_open(Kind::slab)) close();
      break;
    case Cue::not_a_frame:
    case Cue::ignored: break;
  }
  return match.length;
}

void Recogniser::take_header(const Match& match, const Words& words) {
  const Phrase& phrase = *match.phrase;
  const Kind kind = phrase.kind;
  // These announce one report with several lines.
  if (open_ && open_->kind == kind) {
    if ((kind == Kind::crash || kind == Kind::oom) && !open_->has_frames() && phase_ == Phase::heading)
      return;
    if (kind == Kind::slab && words[0] == "kmem_cache_destroy" && match.subject == open_->subject) return;
  }
  // Older kernels say what went wrong below the WARNING, not above.
  const bool refines_warning =
      is_open(Kind::warning) && phase_ == Phase::heading && fits_any(words[0], "refcount_t: list_*");
  Record& record = refines_warning && open_ ? *open_ : open(kind, words.at(0));
  record.kind = kind;
  record.has_header = true;
  record.title = phrase.title.empty() ? words_text(words, 0, match.length) : std::string(phrase.title);
  record.number = match.number;
  if (kind == Kind::crash && words[match.length + 3] == "address:")  // "page fault for address: ..."
    record.addresses.push_back(leading_number(words[match.length + 4], 16).value_or(0));
  if (kind == Kind::crash && words[match.length] == "in") {
    if (const auto read = read_frame(words, match.length + 1); read && read->is_certain)
      record.site = read->frame;
  }
  const bool is_named_before = kind == Kind::pool || kind == Kind::restrack;
  record.subject = is_named_before ? std::string(stripped(words.previous(), ":")) : match.subject;
  if (kind == Kind::restrack && (record.subject == "restrack" || !words.previous().ends_with(':')))
    record.subject.clear();
  if (kind == Kind::slow_destroy) record.site = Frame{.function = record.title};
  if (kind == Kind::pool || kind == Kind::kmemleak_notice || kind == Kind::slow_destroy) close();
}

std::size_t Recogniser::take_warning(const Match& match, const Words& words) {
  Frame place;
  std::size_t length = match.length;
  if (words[1] == "CPU:" && read_place(words[length], place)) ++length;
  if (words[1] != "CPU:") read_place(words[words[1] == "at" ? 2 : 1], place);
  if (const auto read = read_frame(words, length); read && (read->is_certain || has(words[length], "_"))) {
    length += read->length;
    place.function = read->frame.function;
    place.module = read->frame.module;
    place.offset = read->frame.offset;
    place.inlined = read->frame.inlined;
  }
  // syzbot repeats the line for each inlined function, and an assertion has its message above it.
  if (open_ && is_open(Kind::warning) && phase_ == Phase::heading && open_->has_header &&
      (!open_->site || open_->site->inlined)) {
    open_->site = std::move(place);
    return length;
  }
  // The GID table, the allocator and refcount_t print their message, and then a WARNING for its stack.
  const bool is_same_report =
      (is_open(Kind::gid_leak) && phase_ == Phase::heading && place.file.ends_with("/cache.c")) ||
      (is_open(Kind::slab) && fits_any(place.file, "*mm/slab* *mm/slub*")) ||
      (is_open(Kind::crash) && phase_ == Phase::heading && fits_any(place.file, "*refcount* *list_debug.c"));
  if (!is_same_report) {
    Record& record = open(Kind::warning, words.at(0));
    record.has_header = true;
    record.site = std::move(place);
  }
  return length;
}

void Recogniser::take_panic(const Match& match, const Words& words) {
  const bool is_consequence =
      open_ && open_->has_header &&
      (open_->kind == Kind::crash ||
       fits_any(words[match.length], "*panic_on_warn* kernel: hung_task: softlockup:") ||
       (open_->kind == Kind::warning && has(words[match.length + 1], "panic_on_warn")));
  if (is_consequence && open_) {
    open_->panicked = true;
    if (open_->has_frames()) phase_ = Phase::ignoring_stack;
    return;
  }
  std::size_t end = match.length;
  while (end < match.length + longest_title && !words.at(end).starts_line && words[end] != "CPU:") ++end;
  Record& record = open(Kind::crash, words.at(0));
  record.has_header = true;
  record.title = "a panic (" + words_text(words, match.length, end) + ")";
}

std::size_t Recogniser::take_site(const Match& match, const Words& words) {
  constexpr std::string_view bare_address = "0010:0x";
  if (open_ && phase_ == Phase::heading && words[match.length].starts_with(bare_address))
    open_->addresses.push_back(
        leading_number(words[match.length].substr(bare_address.size()), 16).value_or(0));
  // Old kernels put "0010:[<address>]" first, and MIPS the bare address.
  const bool has_address = words[match.length].starts_with("0010:[") || made_of(words[match.length], is_hex);
  const std::size_t at = match.length + (has_address ? 1 : 0);
  const auto read = read_frame(words, at);
  if (!read || (!read->is_certain && !has(read->frame.function, "_"))) return 0;
  if (open_ && phase_ == Phase::ignoring_stack) return at + read->length;
  const bool follows_stack = open_ && open_->has_frames();
  // Only an oops ends by saying where it struck: in this form on old kernels, and once more on new ones.
  if (follows_stack && is_open(Kind::bare) &&
      (words[0] == "RIP" ||
       (open_->has_end_marker && open_->site && open_->site->function == read->frame.function))) {
    open_->kind = Kind::crash;
    open_->site = read->frame;
  }
  // Inside a stack this is where an interrupt struck, and after an oops it is a repeat.
  if (follows_stack && (phase_ != Phase::after_stack || open_->kind == Kind::crash)) return at + read->length;
  Record& record = heading(Kind::bare, words.at(0));
  if (!record.site || record.site->function.empty() || record.site->inlined) record.site = read->frame;
  return at + read->length;
}

void Recogniser::take_stack(const Phrase& phrase, const Word& word) {
  // Lockdep says "stack backtrace:", and people say "backtrace:" of anything.
  if (phrase.pattern == "backtrace:" && !is_open(Kind::kmemleak)) return;
  if (phrase.pattern == "leaked reference." && !is_open(Kind::refcount_wait)) return;
  if (phrase.kind != Kind::refcount_wait || !is_open(Kind::refcount_wait)) heading(phrase.kind, word);
  if (phase_ != Phase::ignoring_stack) max_unmatched_words_ = usual_patience;
  begin_section("detected", true);
}

// A frame that is quoted in a sentence is not part of a stack, nor is every word that could name a function.
bool Recogniser::is_believable(const ReadFrame& read, const Words& words) const {
  const bool in_stack = open_ && (phase_ == Phase::stack || phase_ == Phase::ignoring_stack);
  const std::string& name = read.frame.function;
  if (!read.is_certain && !has(name, "_") && !fits_any(name, one_word_functions)) return false;
  if (in_stack && unmatched_words_ == 0 && (read.is_certain || !words.at(0).starts_line)) return true;
  const bool fills_line = words.at(0).starts_line && words.at(read.length).starts_line;
  const auto next = read_frame(words, read.length);
  if (read.is_certain) return fills_line || words.at(0).is_from_proc || (next && next->is_certain);
  if (!in_stack) return fills_line && next && next->is_certain && words.at(0).starts_line && !open_;
  return fills_line || (next && (next->is_certain || has(next->frame.function, "_")));
}

std::size_t Recogniser::take_frame(const Words& words) {
  const auto read = read_frame(words, 0);
  if (!read || !is_believable(*read, words)) return 0;
  const bool ends_stack = !read->is_stale && is_outermost(read->frame.function);
  const bool trails_stack =
      open_ && phase_ == Phase::after_stack && unmatched_words_ == 0 && (ends_stack || read->is_stale);
  if (trails_stack || (open_ && phase_ == Phase::ignoring_stack)) return read->length;

  const bool has_no_stacks =
      is_open(Kind::restrack) || (is_open(Kind::refcount_wait) && phase_ == Phase::heading);
  if (!open_ || has_no_stacks || (phase_ == Phase::after_stack && !takes_more_stacks()))
    open(Kind::bare, words.at(0));
  if (phase_ != Phase::stack) begin_section("related", false);
  if (!open_ || phase_ != Phase::stack) return read->length;

  Stack& frames = read->is_stale ? open_->stale : open_->sections.back().frames;
  if (frames.size() < max_frames) frames.push_back(read->frame);
  open_->is_from_proc |= words.at(0).is_from_proc;
  if (ends_stack) phase_ = Phase::after_stack;
  return read->length;
}

}  // namespace rdmasan::explain
