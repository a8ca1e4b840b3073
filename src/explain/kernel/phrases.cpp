#include "explain/kernel/phrases.hpp"

#include <array>

#include "base/text.hpp"

namespace rdmasan::explain {
namespace {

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
    {"infiniband $ !GID entry ref leak for index *", Cue::header, Kind::gid_leak},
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
    {"Destroy of kernel $ shouldn*", Cue::header, Kind::warning, "", Clue::failed_destroy},
    {"Disable of kernel $ shouldn*", Cue::header, Kind::warning, "", Clue::failed_destroy},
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
    {"list_del corruption, * is LIST_POISON*", Cue::header, Kind::crash, "a list was corrupt",
     Clue::done_twice},
    {"list_del corruption*", Cue::header, Kind::crash, "a list was corrupt"},
    {"list_add corruption*", Cue::header, Kind::crash, "a list was corrupt"},
    {"refcount_t: underflow*", Cue::header, Kind::crash, "a reference count underflowed", Clue::underflow},
    {"refcount_t: * on 0;", Cue::header, Kind::crash, "a reference was taken on a freed object"},
    {"refcount_t: saturated;", Cue::header, Kind::crash, "a reference count saturated"},
    {"refcount_t: decrement hit", Cue::header, Kind::crash, "a reference count hit 0 with nothing freed"},

    {"BUG: workqueue lockup", Cue::ignored},
    {"BUG: soft lockup", Cue::header, Kind::stall, "a CPU was in a soft lockup"},
    {"LOCKUP on cpu", Cue::header, Kind::stall, "a CPU was in a hard lockup"},
    {"INFO: rcu_* *detected stall*", Cue::header, Kind::stall, "RCU stalled"},
    {"BUG: KASAN: double-free", Cue::header, Kind::crash, "", Clue::done_twice},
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
    {"BUG * ... already free", Cue::header, Kind::crash, "a slab object was freed twice", Clue::done_twice},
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
    {"Tainted:", Cue::taints},
    {"[last unloaded: $", Cue::unloaded_module},
    {"Linux version", Cue::boot},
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
    {"allocated by task * on cpu", Cue::side_stack, Kind::crash, "created"},
    {"freed by task * on cpu", Cue::side_stack, Kind::crash, "destroyed"},
    {"related work creation:", Cue::side_stack, Kind::crash, "related"},
    {"backtrace for cpu", Cue::bystander},
    {"</IRQ>", Cue::end_of_interrupt},
    {"<EOI>", Cue::end_of_interrupt},
    {"</TASK>", Cue::end_of_stack},
    {"Mem-Info:", Cue::end_of_stack},
    {"Showing all locks held", Cue::end_of_stack},

    {"end trace *", Cue::end_of_stack},
    {"cut here", Cue::boundary},
    {"PID: * TASK:", Cue::next_task},  // the crash utility's
    {"/proc/*", Cue::next_task},
    {"0xffffffffffffffff", Cue::next_task},
});

// What a stack with no header holds.
constexpr std::string_view frame_marks =
    "+0x0 +0x1 +0x2 +0x3 +0x4 +0x5 +0x6 +0x7 +0x8 +0x9 +0xa +0xb +0xc +0xd +0xe +0xf [ib_ [rdma [inline] "
    "_ib] rdma] (drivers/ (age ret_from_fork do_syscall_64";

bool begins_report(const Phrase& phrase) {
  switch (phrase.cue) {
    case Cue::task:
    case Cue::taints:
    case Cue::unloaded_module:
    case Cue::next_task:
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

// A mail that patches or quotes the code that prints a report holds its words too.
bool is_quoted_code(const Words& words, const Match& match) {
  const bool opens = match.phrase->cue == Cue::header || match.phrase->cue == Cue::tracked_object;
  return opens && is_source_code(words, match);
}

}  // namespace

const Patterns& phrase_patterns() {
  static const Patterns patterns(phrases);
  return patterns;
}

std::optional<Match> match_phrase(const Words& words) {
  std::optional<Fit> fit = phrase_patterns().match(words);
  if (!fit) return std::nullopt;
  const Match match{*fit, &phrases[fit->row]};
  return is_quoted_code(words, match) ? std::nullopt : std::optional(match);
}

void add_phrase_marks(Marks& marks) {
  for (const Phrase& phrase : phrases) {
    if (begins_report(phrase)) add_mark_of(phrase.pattern, marks);
  }
  for (const std::string_view mark : split(frame_marks, ' ')) marks.add(mark);
  marks.add("BUG ");
}

}  // namespace rdmasan::explain
