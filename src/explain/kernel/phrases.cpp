#include "explain/kernel/phrases.hpp"

#include <array>
#include <cstring>

#include "base/ascii.hpp"
#include "base/text.hpp"

namespace rdmasan::explain {
namespace {

constexpr std::size_t longest_skip = 8;

// The first that fits applies. Each begins at a word that ordinary lines seldom hold.
constexpr auto phrases = std::to_array<Phrase>({
    {"unreferenced object $ (size #", Cue::header, Kind::kmemleak},
    {"unreferenced object (percpu) $ (size #", Cue::header, Kind::kmemleak},
    {"suspected memory leaks", Cue::header, Kind::kmemleak_notice},
    {"BUG: memory leak", Cue::ignored},  // syzbot's line above a kmemleak report
    {"comm ... pid *", Cue::leak_detail},
    {"dump (first * bytes):", Cue::leak_detail},
    {"backtrace (crc *", Cue::stack, Kind::kmemleak},
    {"backtrace:", Cue::stack, Kind::kmemleak},

    {"BUG: RESTRACK detected", Cue::header, Kind::restrack},
    {"restrack: Kernel * object allocated by $ is not", Cue::tracked_object},
    {"restrack: User * object allocated by $ is not", Cue::tracked_object},
    {"restrack: User * object allocated by $ ... is not", Cue::tracked_object},
    {"removing device $", Cue::removal},
    {"pool destroyed with unfree*", Cue::header, Kind::pool},
    {"leak for dev $ index", Cue::header, Kind::gid_leak},
    {"infiniband $ GID entry ref leak for index *", Cue::header, Kind::gid_leak},
    {"leak for index * ref=*", Cue::header, Kind::gid_leak},

    {"BUG $ ... Objects remaining", Cue::header, Kind::slab},
    {"Objects remaining in $ on", Cue::header, Kind::slab},
    {"Objects remaining on *kmem_cache*", Cue::header, Kind::slab},
    {"kmem_cache_destroy $ Slab cache still", Cue::header, Kind::slab},

    {"INFO: task $ ... more than # seconds*", Cue::header, Kind::hung_task},
    {"INFO: task $ ... blocked for", Cue::header, Kind::hung_task},
    {"blocked for more than # seconds*", Cue::header, Kind::hung_task},
    {"/proc/sys/kernel/hung_task_timeout_secs* disables", Cue::giveaway, Kind::hung_task},
    {"cm_id=* timed out. state", Cue::header, Kind::slow_destroy, "cm_destroy_id"},
    {"task:* state:*", Cue::task_state},
    {"unregister_netdevice: waiting for to become", Cue::header, Kind::refcount_wait},  // an unprintable name
    {"unregister_netdevice: waiting for $ ... Usage count = #", Cue::header, Kind::refcount_wait},
    {"unregister_netdevice: waiting for $ ... become", Cue::header, Kind::refcount_wait},
    {"leaked reference.", Cue::stack, Kind::refcount_wait},
    {"ref_tracker: ... users at", Cue::stack, Kind::refcount_wait},

    {"allocation failure: order:#", Cue::header, Kind::oom, "a page allocation failed"},
    {"allocation failure. order:#", Cue::header, Kind::oom, "a page allocation failed"},
    {"vmalloc: allocation failure*", Cue::header, Kind::oom, "a vmalloc failed"},
    {"vmalloc error: size", Cue::header, Kind::oom, "a vmalloc failed"},
    {"invoked oom-killer:", Cue::header, Kind::oom, "the OOM killer ran"},
    {"swiotlb buffer is full", Cue::header, Kind::oom, "the swiotlb ran out"},
    {"swiotlb: coherent alloc*", Cue::header, Kind::oom, "the swiotlb ran out"},
    {"SLUB: Unable to allocate memory", Cue::header, Kind::oom, "a slab allocation failed"},

    {"WARNING: CPU: * PID: * at", Cue::warning_site},
    {"WARNING: at *.c:*", Cue::warning_site},
    {"WARNING: *.c:* at", Cue::warning_site},
    {"WARNING: *.h:* at", Cue::warning_site},
    {"RTNL: assertion failed at", Cue::header, Kind::warning},
    {"WARNING: possible * locking*", Cue::header, Kind::crash, "lockdep found a possible deadlock"},
    {"INFO: possible * locking*", Cue::header, Kind::crash, "lockdep found a possible deadlock"},
    {"WARNING: ... lock order detected", Cue::header, Kind::crash, "lockdep found a possible deadlock"},
    {"WARNING: possible irq lock", Cue::header, Kind::crash, "lockdep found a possible deadlock"},
    {"WARNING: inconsistent lock state", Cue::header, Kind::crash, "lockdep found an inconsistent lock"},
    {"WARNING: bad unlock balance", Cue::header, Kind::crash, "lockdep found a bad unlock"},
    {"WARNING: held lock freed*", Cue::header, Kind::crash, "lockdep found a held lock freed"},
    {"WARNING: suspicious RCU usage", Cue::header, Kind::crash, "lockdep found suspicious RCU usage"},
    {"non-static key.", Cue::header, Kind::crash, "lockdep found a lock that was never initialised"},
    {"list_del corruption*", Cue::header, Kind::crash, "a list was corrupt"},
    {"list_add corruption*", Cue::header, Kind::crash, "a list was corrupt"},
    {"refcount_t: underflow*", Cue::header, Kind::crash, "a reference count underflowed"},
    {"refcount_t: * on 0;", Cue::header, Kind::crash, "a reference was taken on a freed object"},
    {"refcount_t: saturated;", Cue::header, Kind::crash, "a reference count saturated"},
    {"refcount_t: decrement hit", Cue::header, Kind::crash, "a reference count hit 0 with nothing freed"},

    {"BUG: workqueue lockup", Cue::ignored},
    {"BUG: soft lockup", Cue::header, Kind::stall, "a CPU was in a soft lockup"},
    {"LOCKUP on cpu", Cue::header, Kind::stall, "a CPU was in a hard lockup"},
    {"INFO: rcu_* *detected stall*", Cue::header, Kind::stall, "RCU stalled"},
    {"BUG: KASAN: $", Cue::header, Kind::crash},
    {"BUG: KMSAN: $", Cue::header, Kind::crash},
    {"BUG: KCSAN: $", Cue::header, Kind::crash},
    {"BUG: KFENCE: $", Cue::header, Kind::crash},
    {"UBSAN: $ in", Cue::header, Kind::crash, "UBSAN found undefined behaviour"},
    {"BUG: kernel NULL pointer dereference*", Cue::header, Kind::crash, "a NULL pointer was dereferenced"},
    {"BUG: unable to handle kernel NULL", Cue::header, Kind::crash, "a NULL pointer was dereferenced"},
    {"BUG: Kernel NULL pointer", Cue::header, Kind::crash, "a NULL pointer was dereferenced"},
    {"NULL pointer dereference at virtual", Cue::header, Kind::crash, "a NULL pointer was dereferenced"},
    {"BUG: Unable to handle", Cue::header, Kind::crash, "a bad address was used"},
    {"BUG: unable to handle", Cue::header, Kind::crash, "a bad address was used"},
    {"paging request ... address", Cue::header, Kind::crash, "a bad address was used"},
    {"BUG: sleeping function called", Cue::header, Kind::crash, "a function slept in atomic context"},
    {"BUG: scheduling while atomic*", Cue::header, Kind::crash, "a task slept in atomic context"},
    {"BUG: spinlock * *", Cue::header, Kind::crash},
    {"BUG: Bad page *", Cue::header, Kind::crash},
    {"BUG: Bad rss-counter state", Cue::header, Kind::crash},
    {"BUG: using * in preemptible", Cue::header, Kind::crash},
    {"BUG: ... guard page was hit", Cue::header, Kind::crash, "a stack overflowed"},
    {"BUG * ... overwritten", Cue::header, Kind::crash, "slab memory was overwritten"},
    {"BUG * ... already free", Cue::header, Kind::crash, "a slab object was freed twice"},
    {"BUG at *:*", Cue::header, Kind::crash},
    {"general protection fault* ... [#*", Cue::header, Kind::crash, "a general protection fault"},
    {"general protection fault, probably", Cue::header, Kind::crash, "a general protection fault"},
    {"Oops: ... [#*", Cue::header, Kind::crash, "an oops"},
    {"opcode: * [#*", Cue::header, Kind::crash, "an invalid opcode"},
    {"divide error: * [#*", Cue::header, Kind::crash, "a division by zero"},
    {"int3: * [#*", Cue::header, Kind::crash, "a stray breakpoint"},
    {"PANIC: double fault*", Cue::header, Kind::crash, "a double fault"},
    {"Internal error: ... [#*", Cue::header, Kind::crash, "an oops"},
    {"detected[#*", Cue::header, Kind::crash, "a BUG"},
    {"LustreError: * LBUG", Cue::header, Kind::crash, "a Lustre assertion failed"},
    {"[exception RIP:", Cue::ignored},  // the crash utility's, before the frame that faulted
    {"(pid: * threadinfo", Cue::giveaway, Kind::crash},
    {"Code: * * * * (*", Cue::end_of_oops},
    {"end Kernel panic", Cue::ignored},
    {"panic ... syncing:", Cue::panic},

    {"CPU: ... PID: * Comm: $", Cue::cpu},
    {"Pid: * comm: $", Cue::cpu},
    {"Comm: $", Cue::task},
    {"Workqueue: * *", Cue::not_a_frame},
    {"lr : *", Cue::not_a_frame},
    {"ra : ... *+0x*", Cue::not_a_frame},
    {"LR is at *", Cue::not_a_frame},
    {"LR *+0x*", Cue::not_a_frame},
    {"at: *+0x*", Cue::not_a_frame},
    {"at (* *+0x*", Cue::not_a_frame},
    {"RIP: 0033:*", Cue::end_of_stack},
    {"RIP:", Cue::site},
    {"RIP", Cue::site},
    {"EIP:", Cue::site},
    {"IP:", Cue::site},
    {"NIP", Cue::site},
    {"pc :", Cue::site},
    {"epc :", Cue::site},
    {"PC is at", Cue::site},
    {"Modules linked in:", Cue::modules},
    {"Call Trace:", Cue::stack},
    {"Call trace:", Cue::stack},
    {"Allocated by task *", Cue::side_stack, Kind::crash, "created"},
    {"Freed by task *", Cue::side_stack, Kind::crash, "destroyed"},
    {"related work creation:", Cue::side_stack, Kind::crash, "related"},
    {"backtrace for cpu", Cue::bystander},
    {"</IRQ>", Cue::end_of_interrupt},
    {"<EOI>", Cue::end_of_interrupt},
    {"</TASK>", Cue::end_of_stack},
    {"Mem-Info:", Cue::end_of_stack},
    {"Showing all locks held", Cue::end_of_stack},

    {"end trace *", Cue::end_of_stack},
    {"cut here", Cue::boundary},
});

// What a stack with no header holds.
constexpr std::string_view frame_marks =
    "+0x0 +0x1 +0x2 +0x3 +0x4 +0x5 +0x6 +0x7 +0x8 +0x9 +0xa +0xb +0xc +0xd +0xe +0xf [ib_ [rdma [inline] "
    "_ib] rdma] (drivers/ (age ret_from_fork do_syscall_64";

bool begins_report(const Phrase& phrase) {
  switch (phrase.cue) {
    case Cue::task:
    case Cue::not_a_frame:
    case Cue::side_stack:
    case Cue::end_of_stack:
    case Cue::end_of_interrupt:
    case Cue::end_of_oops:
    case Cue::ignored: return false;
    case Cue::leak_detail: return phrase.pattern.starts_with("dump");
    default: return true;
  }
}

using Pattern = std::vector<std::string_view>;

struct Mark {
  std::string_view text;
  std::string_view next_word;  // empty: any

  bool operator==(const Mark&) const = default;

  // The next word may be on the next line, or behind quoting or an escape, so only a plain word rules it out.
  bool starts(std::string_view line) const {
    if (!line.starts_with(text)) return false;
    if (next_word.empty()) return true;
    line.remove_prefix(text.size());
    const std::size_t next = line.find_first_not_of(' ');
    if (next == line.npos || !is_name_character(line[next])) return true;
    return next > 0 && line[next] == next_word[0] &&
           (next + 1 == line.size() || line[next + 1] == next_word[1]);
  }
};

Mark mark_of(const Pattern& pattern) {
  const bool is_literal = pattern.size() > 1 && pattern[1].size() > 1 && is_letter(pattern[1][0]) &&
                          is_letter(pattern[1][1]) && !pattern[0].ends_with('*');
  return {stripped(pattern[0], "*"), is_literal ? pattern[1] : ""};
}

class Index {
 public:
  Index() {
    for (const Phrase& phrase : phrases) {
      Pattern pattern = split(phrase.pattern, ' ');
      if (begins_report(phrase)) add_mark(mark_of(pattern));
      by_initial_[static_cast<unsigned char>(phrase.pattern[0])].emplace_back(&phrase, std::move(pattern));
    }
    for (const std::string_view mark : split(frame_marks, ' ')) add_mark({mark});
    add_mark({"BUG "});
  }

  const auto& starting_like(char initial) const { return by_initial_[static_cast<unsigned char>(initial)]; }

  bool holds_mark(std::string_view line) const {
    constexpr std::uint32_t high_bits = 0x80808080;
    if (line.size() < width) return false;
    const std::size_t places = line.size() - width + 1;
    std::uint32_t seen = 0;
    // Four places to a branch: this loop is where the time goes.
    for (std::size_t at = 0; at < places; at += width) {
      if (at + width <= places) {
        const char* text = line.data() + at;
        seen |= load(text);
        if ((marked(text) | marked(text + 1) | marked(text + 2) | marked(text + 3)) == 0) continue;
      }
      for (std::size_t i = at; i < std::min(at + width, places); ++i) {
        seen |= load(line.data() + i);
        if (marked(line.data() + i) != 0 && starts_with_mark(line.substr(i))) return true;
      }
    }
    // Typography or a colour code may hide a mark.
    return ((seen | load(line.data() + places - 1)) & high_bits) != 0 || line.find('\x1b') != line.npos;
  }

 private:
  static constexpr std::size_t width = sizeof(std::uint32_t);
  static constexpr unsigned slot_bits = 14;

  static std::uint32_t load(const char* text) {
    std::uint32_t bytes = 0;
    std::memcpy(&bytes, text, width);
    return bytes;
  }
  static std::size_t slot(std::uint32_t bytes) { return bytes * 0x9e3779b1U >> (32 - slot_bits); }

  unsigned marked(const char* text) const { return is_marked_[slot(load(text))]; }

  void add_mark(const Mark& mark) {
    if (mark.text.size() < width) return;
    const std::size_t at = slot(load(mark.text.data()));
    is_marked_[at] = 1;
    std::vector<Mark>& marks = marks_[at % marks_.size()];
    if (std::find(marks.begin(), marks.end(), mark) == marks.end()) marks.push_back(mark);
  }

  bool starts_with_mark(std::string_view text) const {
    const std::vector<Mark>& marks = marks_[slot(load(text.data())) % marks_.size()];
    return std::ranges::any_of(marks, [text](const Mark& mark) { return mark.starts(text); });
  }

  std::array<std::vector<std::pair<const Phrase*, Pattern>>, 256> by_initial_;
  std::array<std::vector<Mark>, 256> marks_;
  std::array<std::uint8_t, std::size_t{1} << slot_bits> is_marked_{};
};

const Index& phrase_index() {
  static const Index index;
  return index;
}

bool matches(const Pattern& pattern, std::size_t step, const Words& words, std::size_t at, Match& match) {
  for (; step < pattern.size(); ++step, ++at) {
    const std::string_view wanted = pattern[step];
    const std::string_view word = words[at];
    if (word.empty()) return false;
    if (wanted == "...") {
      for (std::size_t skip = 0; skip <= longest_skip; ++skip) {
        if (matches(pattern, step + 1, words, at + skip, match)) return true;
      }
      return false;
    }
    if (wanted == "$") {
      match.subject = stripped(word, ":,\"");
    } else if (wanted.ends_with('#')) {
      if (!word.starts_with(wanted.substr(0, wanted.size() - 1))) return false;
      match.number = leading_number(word.substr(wanted.size() - 1));
      if (!match.number) return false;
    } else if (!fits(word, wanted)) {
      return false;
    }
  }
  match.length = at;
  return true;
}

// A mail that patches or quotes the code that prints a report holds its words too.
bool is_source_code(const Words& words, const Match& match) {
  if (match.phrase->cue != Cue::header && match.phrase->cue != Cue::tracked_object) return false;
  if (has(words.previous(), "(\"")) return true;
  for (std::size_t i = 0; i < match.length; ++i) {
    if (fits_any(words[i], "%* *=%* *:%* 0x%*")) return true;
  }
  return false;
}

}  // namespace

std::optional<Match> match_phrase(const Words& words) {
  if (words[0].empty()) return std::nullopt;
  for (const auto& [phrase, pattern] : phrase_index().starting_like(words[0][0])) {
    if (!fits(words[0], pattern.front())) continue;
    Match match{phrase};
    if (matches(pattern, 1, words, 1, match) && !is_source_code(words, match)) return match;
  }
  return std::nullopt;
}

// The journal may give a message as a list of bytes, in which no mark shows.
bool may_begin_report(std::string_view line) { return phrase_index().holds_mark(line) || has(line, "E\":["); }

}  // namespace rdmasan::explain
