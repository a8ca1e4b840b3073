#include "collect/user/collector.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <thread>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "collect/user/faults.hpp"
#include "collect/user/pids.hpp"

namespace rdmasan::user {
namespace {

using namespace std::chrono_literals;

constexpr int snapshot_rounds = 3;
constexpr int rest_per_snapshot = 50;  // as a multiple of the time that the snapshot took
// Netlink dumps would slow a program that is starting, and a short program gets a snapshot as it exits.
constexpr auto min_snapshot_gap = 2s;
// A quick search is blind only to a device that a stranger has opened for one of our processes.
constexpr auto whole_snapshot_gap = 30s;
constexpr auto min_look_gap = 100ms;
// gcc's ASan would refuse to start behind any preload.
constexpr const char* asan_options = "verify_asan_link_order=0";

// Returns NAME=VALUE for a colon-separated variable, with `ours` added to the user's value.
std::string extended(const char* name, const std::string& ours, bool ours_first) {
  const char* theirs = std::getenv(name);
  if (theirs == nullptr || *theirs == '\0') return fmt::format("{}={}", name, ours);
  return ours_first ? fmt::format("{}={}:{}", name, ours, theirs)
                    : fmt::format("{}={}:{}", name, theirs, ours);
}

}  // namespace

Collector::Collector(const CollectorOptions& options, Clock::time_point origin, Emitter& out,
                     const Ledger& ledger)
    : origin_(origin),
      out_(out),
      ledger_(ledger),
      shim_(installed_file(options.all_checks ? "lib/rdmasan/librdmasan-preload.so"
                                              : "lib/rdmasan/librdmasan-lifecycle.so")),
      folder_(options.shared_folder.empty() ? std::nullopt
                                            : std::make_optional<SharedFolder>(options.shared_folder, shim_)),
      door_(ring_, folder_ ? folder_->socket() : fs::path()),
      bell_(ring_.shared(), options.sweep_with_peer),
      translator_(out, ledger.names(), processes_, options.allowed_unwatched),
      next_snapshot_(origin + min_snapshot_gap),
      next_whole_snapshot_(origin + whole_snapshot_gap) {
  shim::Shared& shared = ring_.shared();
  shared.all_checks = options.all_checks;
  shared.lists_sites = options.lists_sites;
  shared.has_peer = options.sweep_with_peer != 0;
  shared.aborts_on_error = options.aborts_on_error;
  if (options.faults.size() > shared.faults.size()) {
    throw Failure("there are too many --fail options", fmt::format("give at most {}", shared.faults.size()),
                  exit_code::usage);
  }
  std::ranges::transform(options.faults, shared.faults.begin(), parse_fault);
  if (!options.all_checks) out_.emit(Unchecked{"posts, polls and registered memory (--checks lifecycle)"});

  if (folder_) {
    shim_ = folder_->shim();
    // The user's own preloads and options are left out, because they are meant for the host.
    folder_->write_environment({fmt::format("{}={}", shim::session_variable, ring_.path()),
                                fmt::format("{}={}", shim::door_variable, door_.variable()),
                                "LD_PRELOAD=" + shim_, fmt::format("ASAN_OPTIONS={}", asan_options)});
  }
  // The dynamic linker splits LD_PRELOAD at spaces and colons, and has no way to quote them.
  if (shim_.find_first_of(" :") != std::string::npos) {
    shim_file_ = UniqueFd(::open(shim_.c_str(), O_RDONLY | O_CLOEXEC));
    shim_ = fmt::format("/proc/{}/fd/{}", ::getpid(), shim_file_.get());
  }
}

std::vector<std::string> Collector::environment() const {
  return {fmt::format("{}={}", shim::session_variable, ring_.path()),
          fmt::format("{}={}", shim::door_variable, door_.variable()), extended("LD_PRELOAD", shim_, false),
          extended("ASAN_OPTIONS", asan_options, true)};
}

// The processes that belong to the run, whoever their parents are.
std::vector<pid_t> Collector::outsiders() {
  std::vector<pid_t> pids = processes_.visitors();
  std::ranges::copy(door_.guests(), std::back_inserter(pids));
  return pids;
}

// The id has come through the ring, so the kernel must confirm whose thread it is.
bool Collector::abort_thread(ThreadId thread) {
  const auto id = static_cast<pid_t>(thread);
  const auto process = static_cast<pid_t>(status_number(id, "Tgid").value_or(0));
  return descends_from_us(process, outsiders()) && ::tgkill(process, id, SIGABRT) == 0;
}

void Collector::note_absentees() {
  if (door_.has_missed_someone())
    out_.emit(Unchecked{"a process that rdmasan did not answer in time; give it more CPU time", true});
  if (folder_ && !door_.has_met_stranger()) {
    out_.emit(
        Unchecked{"whatever --share was meant for, because no container or other user came to it; mount its "
                  "folder at the same path, and pass on the variables in its file `env`",
                  true});
  }
}

void Collector::check_command(const fs::path& program) {
  translator_.note_unwatched(program, shim::obstacle_in_file(program.c_str()));
}

void Collector::release_paused_calls(const std::function<void(std::vector<PausedCall>)>& judge) {
  judge(translator_.take_paused_calls());
  ring_.shared().judged.store(ring_.shared().tail.load(), std::memory_order_release);
}

void Collector::poll(const std::function<void()>& reap) {
  processes_.notice_ends();
  reap();
  drain();
  translator_.announce_open_calls();
  processes_.emit_ends();
  if (const Clock::time_point began = Clock::now(); began >= next_look_) {
    const std::clock_t cpu_before = std::clock();
    translator_.look_for_hangs(ledger_.session().start.hang_after);
    // The cost is in CPU time, because a busy program may keep us from running for long.
    next_look_ = began + min_look_gap +
                 Time((std::clock() - cpu_before) * 1'000'000 / CLOCKS_PER_SEC) * rest_per_snapshot;
  }
  if (translator_.take_snapshot_request() || Clock::now() >= next_snapshot_) take_snapshot();
}

void Collector::drain() {
  const Time began = std::chrono::duration_cast<Time>(Clock::now() - origin_);
  const bool intact = ring_.drain([&](const shim::Head& head) {
    const Time time =
        std::chrono::duration_cast<Time>(std::chrono::nanoseconds(head.time) - origin_.time_since_epoch());
    out_.advance(std::min(time, began + 1s));
    translator_.translate(head);
  });
  out_.advance(began);
  const std::uint64_t dropped = ring_.shared().dropped.load();
  if (!intact || dropped != dropped_) {
    out_.advance(std::chrono::duration_cast<Time>(Clock::now() - origin_));
    const Lost loss =
        intact ? Lost{dropped - dropped_, last_drain_,
                      "rdmasan did not read its ring for too long; give it more CPU time", take_droppers()}
               : Lost{1, last_drain_,
                      "the program overwrote rdmasan's shared memory; try it under AddressSanitizer"};
    out_.emit(loss);
    translator_.forget_open_calls(loss);
  }
  dropped_ = dropped;
  last_drain_ = began;
}

std::vector<ProcessId> Collector::take_droppers() {
  std::vector<ProcessId> droppers;
  for (std::atomic<std::uint32_t>& place : ring_.shared().droppers) {
    if (const std::uint32_t process = place.exchange(0)) droppers.push_back(ProcessId{process});
  }
  return ring_.shared().has_unlisted_droppers.exchange(false) ? std::vector<ProcessId>() : droppers;
}

KernelCounts Collector::ask_kernel(Search search) {
  Unchecked gap{"calls that go round the shim, because RDMA netlink is not allowed here",
                translator_.relies_on_snapshot()};
  try {
    if (auto counts = count_descendants_objects(outsiders(), search)) return std::move(*counts);
  } catch (const Failure& failure) {
    gap = {fmt::format("calls that go round the shim: {}; {}", failure.what(), failure.remedy()), true};
  }
  if (snapshot_gaps_.emplace(gap.what, gap.spoils_verdict).second) out_.emit(gap);
  return {};
}

// If the kernel lists more objects than the shim saw, calls have bypassed the shim. Dumps race with the
// program, so the excess must persist over several rounds.
void Collector::take_snapshot() {
  const Clock::time_point began = Clock::now();
  const Search search = began >= next_whole_snapshot_ ? Search::whole : Search::quick;
  const std::uint64_t position = ring_.shared().tail.load();
  const auto seen = [&](pid_t pid, Resource resource) -> std::uint64_t {
    const Process* process = ledger_.process(processes_.by_pid(pid).value_or(ProcessId::none));
    const auto kind = static_cast<std::size_t>(resource);
    return process != nullptr ? process->live[kind] - process->live_devx[kind] : 0;
  };
  KernelCounts excess;
  for (int round = 0; round < snapshot_rounds && (round == 0 || !excess.empty()); ++round) {
    if (round > 0) std::this_thread::sleep_for(20ms);
    const std::uint64_t released_before = ledger_.observed().destroyed;
    KernelCounts counts = ask_kernel(search);
    drain();
    const std::uint64_t released = ledger_.observed().destroyed - released_before;
    std::erase_if(counts, [&](const auto& entry) {
      const auto [pid, resource] = entry.first;
      // The kernel lists an object before the call that makes it returns, and a running thread may be in one.
      const std::uint64_t in_the_making =
          processes_.by_pid(pid) && !processes_.is_exiting(pid) ? thread_count(pid) : 0;
      return entry.second <= seen(pid, resource) + released + in_the_making || bypassing_.contains(pid) ||
             (round > 0 && !excess.contains(entry.first));
    });
    excess = std::move(counts);
  }
  for (auto entry = excess.rbegin(); entry != excess.rend() && dropped_ == 0; ++entry) {
    const auto [pid, resource] = entry->first;
    if (!bypassing_.insert(pid).second) continue;
    out_.emit(Bypassed{out_.name(process_label(program_of(pid), pid)), resource, entry->second,
                       seen(pid, resource)});
  }
  ring_.shared().compared.store(position, std::memory_order_release);
  const Clock::time_point now = Clock::now();
  if (search == Search::whole)
    next_whole_snapshot_ = now + whole_snapshot_gap + (now - began) * rest_per_snapshot;
  next_snapshot_ = now + std::clamp<Clock::duration>((now - origin_) / 4, min_snapshot_gap, 5s) +
                   (now - began) * rest_per_snapshot;
}

}  // namespace rdmasan::user
