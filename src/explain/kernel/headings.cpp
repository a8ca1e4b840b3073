// The part of the recogniser that reads the lines above a stack.
#include <cstring>

#include "base/ascii.hpp"
#include "explain/kernel/recogniser.hpp"

namespace rdmasan::explain {
namespace {

constexpr std::size_t longest_title = 12;

// x86 keeps its modules at the very top. Other CPUs have them among the kernel's other mappings.
bool is_nameless_code(std::string_view word) {
  if (word.starts_with("0010:")) word.remove_prefix(std::strlen("0010:"));
  const std::uint64_t address =
      word.starts_with("0xffff") ? leading_number(word.substr(2), 16).value_or(0) : 0;
  return address >= 0xffffffffa0000000 || (address >> 44 == 0xffff8 && (address >> 40 & 0xf) == 0);
}

}  // namespace

void Recogniser::take_header(const Match& match, const Words& words) {
  const Phrase& phrase = *match.phrase;
  const Kind kind = phrase.kind;
  const bool counts_oops = has(words[match.length - 1], "[#");
  // These announce one report with several lines.
  if (open_ && open_->kind == kind) {
    if ((kind == Kind::crash || kind == Kind::oom) && !open_->has_frames() && phase_ == Phase::heading) {
      open_->is_oops |= counts_oops;
      return;
    }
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
  record.clue = phrase.clue;
  record.is_oops = counts_oops || has(phrase.title, "NULL pointer") || has(phrase.title, "bad address");
  // Without the checks on lists, a second list_del faults on the poison that the first one left.
  for (std::size_t at = 0; kind == Kind::crash && at < match.length + 4; ++at) {
    if (words[at].starts_with("0xdead0000000001")) record.clue = Clue::done_twice;
  }
  if (kind == Kind::crash && words[match.length + 3] == "address:")  // "page fault for address: ..."
    record.addresses.push_back(leading_number(words[match.length + 4], 16).value_or(0));
  if (kind == Kind::crash && words[match.length] == "in") {
    if (const auto read = read_frame(words, match.length + 1); read && read->is_certain)
      record.site = read->frame();
  }
  const bool is_named_before = kind == Kind::pool || kind == Kind::restrack;
  record.subject = is_named_before ? std::string(stripped(words.previous(), ":")) : match.subject;
  if (kind == Kind::restrack && (record.subject == "restrack" || !words.previous().ends_with(':')))
    record.subject.clear();
  if (kind == Kind::slow_destroy) record.site = Frame{.function = record.title};
  if (kind == Kind::pool || kind == Kind::kmemleak_notice || kind == Kind::slow_destroy) close();
}

std::size_t Recogniser::take_warning(const Match& match, const Words& words) {
  ReadFrame site;
  std::size_t length = match.length;
  if (words[1] == "CPU:" && read_place(words[length], site.place)) ++length;
  if (words[1] != "CPU:") read_place(words[words[1] == "at" ? 2 : 1], site.place);
  if (auto read = read_frame(words, length); read && (read->is_certain || has(words[length], "_"))) {
    length += read->length;
    read->place = site.place;
    site = *read;
  }
  Frame place = site.frame();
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

// "Tainted: G D W", where D says that the kernel has oopsed. Newer kernels go on with "[D]=DIE".
void Recogniser::take_taints(const Words& words) {
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  for (std::size_t at = 1; open_ && at < longest_title && made_of(words[at], is_capital); ++at)
    open_->follows_oops |= has(words[at], "D") && words[at] != "PID";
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
  if (open_ && is_open(Kind::crash) && phase_ == Phase::heading && is_nameless_code(words[at]))
    open_->ran_nameless_code = true;
  const auto read = read_frame(words, at);
  if (!read || (!read->is_certain && !has(read->function, "_"))) return 0;
  if (open_ && phase_ == Phase::ignoring_stack) return at + read->length;
  const bool follows_stack = open_ && open_->has_frames();
  // Only an oops ends by saying where it struck: in this form on old kernels, and once more on new ones.
  if (follows_stack && is_open(Kind::bare) &&
      (words[0] == "RIP" ||
       (open_->has_end_marker && open_->site && open_->site->function == read->function))) {
    open_->kind = Kind::crash;
    open_->site = read->frame();
  }
  // Inside a stack this is where an interrupt struck, and after an oops it is a repeat.
  if (follows_stack && (phase_ != Phase::after_stack || open_->kind == Kind::crash)) return at + read->length;
  Record& record = heading(Kind::bare, words.at(0));
  if (!record.site || record.site->function.empty() || record.site->inlined) record.site = read->frame();
  return at + read->length;
}

}  // namespace rdmasan::explain
