#include "collect/user/hangs.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>

#include "base/proc.hpp"

namespace rdmasan::user {

using shim::relaxed;

// One sample of one process. The process runs meanwhile, so only what stays the same for long is believed.
class Hangs::Look {
 public:
  Look(Hangs& hangs, Program& program, ProcessId process, Time hang_after)
      : hangs_(hangs),
        out_(hangs.out_),
        program_(program),
        process_(process),
        pid_(hangs.processes_.pid(process)),
        hang_after_(hang_after) {}

  // Returns false if the process may not be read.
  bool run() {
    std::map<std::uint64_t, std::uint64_t> taken_from_srqs;
    std::vector<std::pair<Qp*, std::uint64_t>> with_srq;
    for (auto& [id, qp] : program_.qps) {
      shim::Queue queue{};
      if (!read(qp.address, queue) || ObjectId{queue.id} != id) continue;
      check_sends(id, qp, queue);
      const std::uint64_t taken = queue.receives_completed + queue.receives_flushed;
      const bool can_work = !queue.in_error.load(relaxed) && (qp.is_connected || queue.is_datagram);
      note_use(queue.send_cq, queue.sends_completed, can_work && qp.waiting);
      note_use(queue.receive_cq, taken,
               can_work && (queue.has_srq || queue.receives_posted.load(relaxed) > taken));
      qp.emitted.qp = id;
      qp.received = queue.receives_completed;
      qp.cqs = {shim::word(queue.send_cq), shim::word(queue.receive_cq)};
      if (queue.in_error.load(relaxed) && qp.is_connected && !std::exchange(qp.emitted.in_error, true))
        out_.emit(qp.emitted);
      if (queue.is_direct.load(relaxed)) continue;
      if (!queue.has_srq) note_receives(qp, queue.receives_posted.load(relaxed));
      if (qp.srq == 0) continue;
      taken_from_srqs[qp.srq] += taken;
      with_srq.emplace_back(&qp, taken);
    }
    // What the SRQ's other QPs have taken was never there for this one.
    std::map<std::uint64_t, shim::Queue> srqs;
    for (const auto& [qp, taken] : with_srq) {
      const auto [srq, is_new] = srqs.try_emplace(qp->srq);
      if (is_new && !read(qp->srq, srq->second)) return !is_refused_;
      if (srq->second.is_direct.load(relaxed)) continue;
      note_receives(*qp, srq->second.receives_posted.load(relaxed) - taken_from_srqs[qp->srq] + taken);
    }
    std::map<std::uint64_t, std::vector<std::uint64_t>> cqs_by_channel;
    for (const auto& [cq, channel] : program_.channels_by_cq) cqs_by_channel[channel].push_back(cq);
    std::erase_if(program_.sleeps, [&](const auto& entry) { return !cqs_by_channel.contains(entry.first); });
    for (const auto& [channel, cqs] : cqs_by_channel) check_sleep(channel, cqs);
    return !is_refused_;
  }

 private:
  struct CqUse {
    std::uint64_t completions = 0;
    bool has_work = false;
  };

  bool read(std::uint64_t address, void* to, std::size_t size) {
    const iovec ours{to, size}, theirs{reinterpret_cast<void*>(address), size};
    const ssize_t got = ::process_vm_readv(pid_, &ours, 1, &theirs, 1, 0);
    is_refused_ |= got < 0 && (errno == EPERM || errno == ENOSYS);
    return got == static_cast<ssize_t>(size);
  }
  bool read(std::uint64_t address, auto& to) { return read(address, &to, sizeof to); }

  void note_use(const shim::Cq* cq, std::uint64_t completions, bool has_work) {
    if (!program_.channels_by_cq.contains(shim::word(cq))) return;
    CqUse& use = cq_uses_[shim::word(cq)];
    use.completions += completions;
    use.has_work |= has_work;
  }

  // A busy QP gets no events, and an idle one gets one.
  void note_receives(Qp& qp, std::uint64_t receives) {
    if (std::exchange(qp.receives, receives) != receives) qp.receives_changed = out_.now();
    const bool is_quiet = qp.is_connected && out_.now() - qp.receives_changed > hang_after_ / 2;
    qp.emitted.receives = receives;
    if (std::exchange(qp.emitted.is_quiet, is_quiet) != is_quiet) out_.emit(qp.emitted);
  }

  void check_sends(ObjectId id, Qp& qp, const shim::Queue& queue) {
    const std::uint64_t tail = queue.tail.load(relaxed), head = queue.head.load(relaxed);
    const bool has_completed = std::exchange(qp.completed, queue.sends_completed) != queue.sends_completed;
    const bool has_failed = queue.in_error.load(relaxed);
    if (std::exchange(qp.tail, tail) != tail || has_failed || queue.is_untracked.load(relaxed)) {
      if (qp.waiting && qp.waiting->is_emitted) out_.emit(StallEnded{id, !has_completed});
      qp.waiting.reset();
      qp.searched_until = 0;
      return;
    }
    if (!qp.waiting && head > tail && std::exchange(qp.searched_until, head) != head)
      qp.waiting = oldest_signaled(id, queue);
    if (!qp.waiting || qp.waiting->is_emitted || out_.now() - qp.waiting->send.since < hang_after_) return;
    shim::Cq cq{};
    if (!read(shim::word(queue.send_cq), cq) || cq.is_blind.load(relaxed)) return;
    // A completion that nobody has looked for may well be there.
    Waiting& waiting = *qp.waiting;
    const std::uint64_t drains = cq.drains.load(relaxed);
    if (!waiting.drains_when_due) waiting.drains_when_due = drains;
    if (drains == waiting.drains_when_due && !would_wake_someone(waiting, shim::word(queue.send_cq), cq))
      return;
    shim::Queue again{};
    if (!read(qp.address, again) || again.tail.load(relaxed) != tail) return;
    waiting.is_emitted = true;
    waiting.send.outstanding = head - tail;
    out_.emit(waiting.send);
  }

  std::optional<Waiting> oldest_signaled(ObjectId id, const shim::Queue& queue) {
    const std::uint64_t tail = queue.tail.load(relaxed), head = queue.head.load(relaxed);
    constexpr std::uint32_t largest_ring = 1 << 21;
    if (head - tail > queue.mask || queue.mask >= largest_ring) return std::nullopt;
    std::vector<shim::Sent> sends(head - tail);
    const std::size_t first = std::min<std::size_t>(sends.size(), queue.mask + 1 - (tail & queue.mask));
    if (!read(shim::word(&queue.at(tail)), sends.data(), first * sizeof(shim::Sent)) ||
        !read(shim::word(queue.sent), sends.data() + first, (sends.size() - first) * sizeof(shim::Sent)))
      return std::nullopt;
    const auto oldest = std::ranges::find_if(sends, [](const shim::Sent& sent) { return sent.signaled; });
    shim::PostSite site{};
    if (oldest == sends.end() || !read(program_.post_sites + oldest->site * sizeof site, site))
      return std::nullopt;
    std::uint64_t messages = queue.messages;
    for (auto later = oldest + 1; later != sends.end(); ++later)
      messages -= std::min<std::uint64_t>(messages, shim::receives_needed(later->opcode));
    return Waiting{{.qp = id,
                    .since = out_.now(),
                    .stack = hangs_.stack_(site.stack.load(relaxed)),
                    .opcode = oldest->opcode,
                    .length = oldest->length,
                    .messages = messages},
                   tail + (oldest - sends.begin())};
  }

  // A program that polls a CQ directly may also arm it directly.
  static bool may_be_armed(const shim::Cq& cq) {
    return cq.is_blind.load(relaxed) || cq.armings.load(relaxed) > cq.events.load(relaxed);
  }

  // A completion that came before the CQ was armed makes no event.
  bool would_wake_someone(const Waiting& waiting, std::uint64_t cq_address, const shim::Cq& cq) {
    const auto of_cq = program_.channels_by_cq.find(cq_address);
    if (of_cq == program_.channels_by_cq.end() || !may_be_armed(cq) || !cq.wants_all.load(relaxed))
      return false;
    const auto sleep = program_.sleeps.find(of_cq->second);
    shim::Channel channel{};
    return (cq.drains.load(relaxed) != cq.drains_at_arming.load(relaxed) ||
            waiting.position >= cq.sends_at_arming.load(relaxed)) &&
           sleep != program_.sleeps.end() && out_.now() - sleep->second.since >= hang_after_ / 2 &&
           read(of_cq->second, channel) && is_asleep(channel);
  }

  ThreadId waiter_of(const shim::Channel& channel) const {
    return hangs_.processes_.thread(process_, channel.waiter.load(relaxed));
  }

  // The thread may have left the call by a longjmp or a cancellation, or have been stopped by a debugger.
  bool is_asleep(const shim::Channel& channel) const {
    const auto thread = static_cast<pid_t>(waiter_of(channel));
    return thread != 0 && state_of_thread(thread).state == 'S' &&
           try_read_file(fmt::format("/proc/{}/syscall", thread))
               .value_or("")
               .starts_with(fmt::format("{} {:#x} ", SYS_read, channel.fd));
  }

  void check_sleep(std::uint64_t address, const std::vector<std::uint64_t>& cqs) {
    shim::Channel channel{};
    if (!read(address, channel)) return;
    const bool has_waiter = channel.waiter.load(relaxed) != 0;
    Sleep& sleep = program_.sleeps[address];
    std::uint64_t activity = 0;
    bool is_any_armed = false;
    WaitStalled stalled{.thread = waiter_of(channel)};
    for (auto at = cqs.begin(); (has_waiter || sleep.emitted_for != ObjectId::none) && at != cqs.end();
         ++at) {
      shim::Cq cq{};
      if (!read(*at, cq)) return;
      const CqUse& use = cq_uses_[*at];
      activity += cq.drains.load(relaxed) + cq.armings.load(relaxed) + use.completions;
      is_any_armed |= may_be_armed(cq);
      // With no work yet, another thread may still be going to arm the CQ.
      if (!use.has_work &&
          (is_any_armed || stalled.cq != ObjectId::none || status_number(pid_, "Threads") != 1))
        continue;
      stalled.cq = ObjectId{cq.id};
      stalled.was_ever_armed = cq.armings.load(relaxed) > 0;
    }
    // A signal that ends the wait, as when a hanging program is told to stop, is no progress.
    if (std::exchange(sleep.activity, activity) != activity) {
      if (sleep.emitted_for != ObjectId::none) out_.emit(StallEnded{sleep.emitted_for});
      sleep = {activity, out_.now()};
    }
    const bool has_work = stalled.cq != ObjectId::none;
    if (std::exchange(sleep.has_work, has_work) != has_work || !has_waiter) sleep.since = out_.now();
    if (is_any_armed || !has_work || sleep.emitted_for != ObjectId::none ||
        out_.now() - sleep.since < hang_after_ || !is_asleep(channel))
      return;
    stalled.since = sleep.since;
    stalled.stack = hangs_.stack_(channel.stack.load(relaxed));
    sleep.emitted_for = stalled.cq;
    out_.emit(stalled);
  }

  Hangs& hangs_;
  Emitter& out_;
  Program& program_;
  ProcessId process_;
  pid_t pid_;
  Time hang_after_;
  std::map<std::uint64_t, CqUse> cq_uses_;  // of the CQs that have a channel
  bool is_refused_ = false;
};

void Hangs::add(const shim::StateRecord& record) {
  Program& program = programs_[ProcessId{record.head.process}];
  program.post_sites = record.post_sites;
  if (record.head.resource == Resource::qp) {
    program.qps[ObjectId{record.object}] = {
        .address = record.address, .srq = record.shared, .receives_changed = out_.now()};
  } else if (record.shared != 0) {
    program.cq_addresses[ObjectId{record.object}] = record.address;
    program.channels_by_cq[record.address] = record.shared;
  }
}

void Hangs::connected(ProcessId process, ObjectId qp) {
  std::map<ObjectId, Qp>& qps = programs_[process].qps;
  const auto entry = qps.find(qp);
  if (entry == qps.end()) return;
  entry->second.is_connected = true;
  entry->second.emitted = {};
}

// A stall may end just before the destroy or the exit, with no sample in between.
void Hangs::counted(const shim::CountsRecord& record) {
  Program& program = programs_[ProcessId{record.head.process}];
  const auto entry = program.qps.find(ObjectId{record.object});
  if (entry == program.qps.end()) return;
  Qp& qp = entry->second;
  const bool has_sent = record.sends[1] != qp.completed;
  if (has_sent && qp.waiting && std::exchange(qp.waiting->is_emitted, false))
    out_.emit(StallEnded{entry->first});
  if (!has_sent && record.receives[1] == qp.received) return;
  for (const std::uint64_t cq : qp.cqs) {
    const auto of_cq = program.channels_by_cq.find(cq);
    if (of_cq == program.channels_by_cq.end()) continue;
    if (const ObjectId stalled = std::exchange(program.sleeps[of_cq->second].emitted_for, {});
        stalled != ObjectId::none)
      out_.emit(StallEnded{stalled});
  }
}

void Hangs::remove(ProcessId process, ObjectId object) {
  Program& program = programs_[process];
  program.qps.erase(object);
  if (const auto cq = program.cq_addresses.extract(object)) program.channels_by_cq.erase(cq.mapped());
}

void Hangs::sample(Time hang_after) {
  for (auto entry = programs_.begin(); entry != programs_.end();) {
    const pid_t pid = processes_.pid(entry->first);
    const bool is_refused = pid != 0 && !Look(*this, entry->second, entry->first, hang_after).run();
    if (is_refused) {
      out_.emit(Unchecked{"stalled QPs and lost wake-ups in {}, whose memory rdmasan may not read", false,
                          program_of(pid)});
    }
    entry = pid == 0 || is_refused ? programs_.erase(entry) : std::next(entry);
  }
}

}  // namespace rdmasan::user
