#include "shim/runtime/channel.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "shim/runtime/attachment.hpp"
#include "shim/runtime/faults.hpp"
#include "shim/runtime/support.hpp"

namespace rdmasan::shim {
namespace {

constexpr std::uint64_t one_second = 1'000'000'000;
// This is long enough for the reader to load a large program's debug information.
constexpr std::uint64_t longest_wait = 5 * one_second;

std::atomic<Shared*> attached_session;
std::atomic<bool> attach_tried;
std::atomic<bool> shares_pids;  // with the reader
pid_t announced_pid = 0;
SpinLock announcement_lock;
std::array<std::atomic<std::uint64_t>, gap_count> gaps_emitted;
thread_local std::uint32_t thread_id = 0;

std::uint64_t monotonic_ns() {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * one_second + time.tv_nsec;
}

RingLock::Ticket lock_writers(Shared& ring) {
  constexpr int yields_before_sleeping = 50;
  int waits = 0;
  std::uint64_t deadline = 0;
  return ring.writers.lock([&] {
    if (++waits <= yields_before_sleeping) return ::sched_yield() == 0;
    // The holder may be a process that is stopped in a debugger.
    if (deadline == 0) deadline = monotonic_ns() + 2 * longest_wait;
    const NoCancel no_cancel;
    ::usleep(200);
    return monotonic_ns() < deadline;
  });
}

// This avoids memcpy, which a program's ThreadSanitizer watches without knowing of the ring's lock.
void copy_unseen(char* to, const char* from, std::size_t size) {
  constexpr std::size_t step = 16;
  std::size_t done = 0;
  for (; done + step <= size; done += step) {
    __builtin_memcpy(to + done, from + done, step);
    asm volatile("" ::: "memory");
  }
  for (; done < size; ++done) static_cast<volatile char*>(to)[done] = from[done];
}

bool is_reader_gone() {
  return session()->is_closed.load(relaxed) ||
         (reader_pid() != 0 && ::kill(reader_pid(), 0) != 0 && errno == ESRCH);
}

bool wait_for_room(Shared& ring, std::uint64_t end) {
  const std::uint64_t tail = ring.tail.load(std::memory_order_acquire);
  if (end - tail <= ring_size) return true;
  // A reader that has not moved since the last wait is not waited for again.
  if (ring.stalled_at.load(relaxed) != tail && wait_for_reader(ring.tail, end - ring_size)) return true;
  ring.stalled_at.store(tail, relaxed);
  return false;
}

void count_drop(Shared& ring, std::uint32_t process) {
  std::uint32_t listed = 0;
  if (!ring.droppers[process % ring.droppers.size()].compare_exchange_strong(listed, process) &&
      listed != process)
    ring.has_unlisted_droppers.store(true);
  ring.dropped.fetch_add(1);
}

std::uint64_t write_record(Head& head, std::size_t size) {
  Shared& ring = *session();
  // A vfork child shares `thread_id` with its parent, so an anonymous record must not set it.
  if (thread_id == 0 && head.process != 0) thread_id = ::gettid();
  head.size = size;
  head.thread = thread_id;
  head.time = monotonic_ns();
  std::uint64_t end = 0;
  if (const RingLock::Ticket ticket = lock_writers(ring)) {
    const std::uint64_t start = ring.head.load(relaxed);
    if (wait_for_room(ring, start + size)) {
      const std::size_t place = start % ring_size;
      const std::size_t first = std::min(size, ring_size - place);
      const auto* bytes = reinterpret_cast<const char*>(&head);
      copy_unseen(&ring.ring[place], bytes, first);
      copy_unseen(ring.ring.data(), bytes + first, size - first);
      end = start + size;
      ring.head.store(end, std::memory_order_release);
      if (start / (ring_size / 8) != end / (ring_size / 8)) ring.ring_bell();
    }
    ring.writers.unlock(ticket);
  }
  if (end == 0) count_drop(ring, head.process);
  return end;
}

}  // namespace

// The first call comes before the program has threads: from our constructor, or from another library's.
Shared* session() {
  if (!attach_tried.load(std::memory_order_acquire)) [[unlikely]] {
    Shared* attached = attach_session();
    injects_faults = attached != nullptr && (attached->lists_sites || attached->faults[0].ordinal != 0);
    attached_session.store(attached, relaxed);
    attach_tried.store(true, std::memory_order_release);
  }
  return attached_session.load(relaxed);
}

std::uint32_t this_process() {
  if (const std::uint32_t id = process_id.load(std::memory_order_acquire)) [[likely]]
    return id;
  const std::lock_guard locked(announcement_lock);
  if (process_id.load(relaxed) == 0) {
    announced_pid = ::getpid();
    ProcessRecord record;
    record.head.process = new_id();
    shares_pids.store(introduce(*session(), record.head.process), relaxed);
    if (shares_pids.load(relaxed)) record.pid = announced_pid;
    copy_text(record.program, program_invocation_short_name);
    write_record(record.head, sizeof record);
    process_id.store(record.head.process, std::memory_order_release);
    after_announcement();
  }
  return process_id.load(relaxed);
}

std::uint32_t this_thread() { return thread_id != 0 ? thread_id : thread_id = ::gettid(); }

pid_t reader_pid() { return shares_pids.load(relaxed) ? session()->reader : 0; }

bool is_announced() { return process_id.load(std::memory_order_acquire) != 0 && announced_pid == ::getpid(); }

bool has_used_rdma() { return announced_pid != 0; }

void forget_process_after_fork() {
  process_id.store(0, relaxed);
  shares_pids.store(false, relaxed);
  thread_id = 0;
  announcement_lock.unlock();
}

std::uint64_t send_bytes(Head& head, std::size_t size) {
  const KeepErrno keep;
  head.process = this_process();
  return write_record(head, size);
}

void send_anonymously(Head& head, std::size_t size) {
  const KeepErrno keep;
  write_record(head, size);
}

void pause_for_judgement(std::uint32_t stack) {
  if (session()->aborts_on_error) wait_for_reader(session()->judged, send(PausedRecord{.stack = stack}));
}

void emit_gap(Gap gap, Resource resource) {
  const std::uint64_t bit = std::uint64_t{1} << static_cast<unsigned>(resource);
  std::atomic<std::uint64_t>& emitted = gaps_emitted[static_cast<std::size_t>(gap)];
  if (session() == nullptr || (emitted.load(relaxed) & bit) != 0 ||
      (emitted.fetch_or(bit, relaxed) & bit) != 0)
    return;
  GapRecord record{.gap = gap};
  record.head.resource = resource;
  send_anonymously(record.head, sizeof record);
}

bool wait_for_reader(const std::atomic<std::uint64_t>& progress, std::uint64_t wanted) {
  const KeepErrno keep;
  const NoCancel no_cancel;
  const std::uint64_t deadline = monotonic_ns() + longest_wait;
  session()->ring_bell();
  while (progress.load(std::memory_order_acquire) < wanted) {
    if (monotonic_ns() > deadline || is_reader_gone()) return false;
    ::usleep(500);
  }
  return true;
}

}  // namespace rdmasan::shim
