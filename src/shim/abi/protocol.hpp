#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <optional>

#include "model/anomalies.hpp"
#include "shim/abi/api.hpp"
#include "shim/abi/door.hpp"
#include "shim/abi/executable.hpp"
#include "shim/abi/gaps.hpp"
#include "shim/abi/ring_lock.hpp"
#include "shim/abi/shared_ids.hpp"
#include "shim/abi/stale_keys.hpp"

// The records that the shim sends to rdmasan. All processes of a run share one ring, in memory that outlasts
// them, so a crash or SIGKILL loses nothing. Both ends come from one build.
namespace rdmasan::shim {

inline constexpr const char* session_variable = "RDMASAN_SESSION";  // the path of the shared memory
inline constexpr int peer_death_signal = SIGUSR1;
inline constexpr std::size_t ring_size = 16 << 20;
inline constexpr std::size_t max_record_size = 8192;
// `sweep` skips a call site that is first reached after this many calls of the same function.
inline constexpr std::uint64_t max_calls_listed = 5000;

struct Fault {
  Api api{};
  std::uint64_t ordinal = 0;  // which call of `api` fails, counting from 1; 0 in an unused entry
};

struct Shared {
  std::uint32_t layout_size = sizeof(Shared);
  Secret proof{};
  Surroundings surroundings;  // the reader's
  pid_t reader = 0;
  bool has_peer = false;  // a sweep has started a peer, which it kills on `peer_death_signal`
  bool all_checks = true;
  bool lists_sites = false;
  bool aborts_on_error = false;
  std::array<Fault, 16> faults{};
  // Calls of each function, counted only under --fail or --list-sites.
  std::array<std::atomic<std::uint64_t>, api_rows.size()> calls{};

  StaleKeys stale_keys;
  SharedIds shared_ids;

  // `head` moves only after a whole record, so a writer may die at any point.
  RingLock writers;
  std::atomic<std::uint64_t> head{};
  std::atomic<std::uint64_t> dropped{};
  // The processes that dropped records, each at its id modulo the size. The reader clears the entries.
  std::array<std::atomic<std::uint32_t>, 1024> droppers{};
  std::atomic<bool> has_unlisted_droppers{};
  std::atomic<std::uint64_t> stalled_at{~std::uint64_t{0}};  // the tail at which a writer gave up waiting
  // Ids are unique across processes, so a forked child can refer to its parent's objects and stacks.
  std::atomic<std::uint64_t> last_object{};
  std::atomic<std::uint32_t>
      last_id{};  // of processes and contexts, and of whatever `shared_ids` has no room for

  alignas(64) std::atomic<std::uint64_t> tail{};
  std::atomic<std::uint64_t> compared{};  // netlink has been compared with the records up to here
  std::atomic<std::uint64_t> judged{};    // --abort-on-error has been applied to the records up to here
  std::atomic<bool> is_closed{};          // the reader has finished
  std::atomic<bool> wants_peer_dead{};
  std::atomic<std::uint32_t> bell{};

  alignas(4096) std::array<char, ring_size> ring;

  // Wakes the reader.
  void ring_bell() {
    bell.fetch_add(1);
    ::syscall(SYS_futex, &bell, FUTEX_WAKE, 1);
  }
};

enum class RecordType : std::uint8_t {
  process,
  exiting,
  execing,
  module,  // this and the next two are in stack_records.hpp
  python_frame,
  stack,
  device,
  created,
  create_failed,
  entered,
  returned,
  misused,
  gap,
  anomaly,
  counts,
  fallible,
  crashed,
  unwatched,
  paused,
  state,
  connected,
  call_failed,
  unknown_call,
};

struct Head {
  std::uint16_t size = 0;
  RecordType type{};
  Resource resource{};
  Api api{};
  std::uint32_t process = 0;
  std::uint32_t thread = 0;  // in the process's own PID namespace
  std::uint64_t time = 0;    // CLOCK_MONOTONIC, in nanoseconds
};

struct ProcessRecord {
  Head head{.type = RecordType::process};
  pid_t pid = 0;  // 0 in another PID namespace than the reader's
  std::array<char, 64> program{};
};

struct ExitingRecord {
  Head head{.type = RecordType::exiting};
  int code = 0;  // -1 takes back an earlier record: the process goes on after all
  bool awaits_snapshot = false;
};

struct ExecingRecord {
  Head head{.type = RecordType::execing};
};

struct CrashedRecord {
  Head head{.type = RecordType::crashed};
  int signal = 0;
  std::uint32_t stack = 0;
};

// A program is about to start without the shim.
struct UnwatchedRecord {
  Head head{.type = RecordType::unwatched};
  Obstacle obstacle{};
  std::array<char, 4096> path{};
};

// Under --abort-on-error, a thread has made a call that may be an error, and waits for `judged`.
struct PausedRecord {
  Head head{.type = RecordType::paused};
  std::uint32_t stack = 0;
};

struct DeviceRecord {
  Head head{.type = RecordType::device};
  std::uint32_t id = 0;
  std::array<char, 64> name{};
};

struct CreatedRecord {
  Head head{.type = RecordType::created};
  std::uint64_t object = 0;
  std::uint64_t context = 0;
  std::uint64_t bytes = 0;
  std::uint32_t device = 0;       // differs for each context
  std::uint32_t device_name = 0;  // the id of a DeviceRecord
  std::uint32_t stack = 0;
  std::uint32_t number = 0;
  bool borrowed = false;
  bool is_pinned = false;  // whether `bytes` are pinned host memory
  bool is_devx = false;
  std::array<std::uint64_t, 6> parents{};
};

struct CreateFailedRecord {
  Head head{.type = RecordType::create_failed};
  std::uint32_t stack = 0;
  int error = 0;
  std::uint64_t limit = 0;  // how many such objects the device can have, if that may be the cause
  std::uint64_t memlock_limit = UINT64_MAX;  // only if that may be the cause
  std::uint64_t pinned = 0;
  // These are for an MR.
  std::uint64_t bytes = 0;
  std::uint32_t access = 0;
  std::array<char, 256> mapping{};  // the line of /proc/self/maps that is the cause, or "none"
};

// The ends of a QP's path, as ibv_modify_qp was given them.
struct Path {
  std::uint32_t device = 0;  // the id of a DeviceRecord
  std::uint8_t port = 0;
  std::int32_t gid_index = -1;  // -1 if the peer is addressed by its LID
  std::array<std::uint8_t, 16> peer_gid{};
  std::uint16_t peer_lid = 0;
  std::uint32_t peer_number = 0;
};

struct ConnectedRecord {
  Head head{.type = RecordType::connected};
  std::uint64_t object = 0;
  Path path;
};

// All but the first three fields are for ibv_modify_qp.
struct CallFailedRecord {
  Head head{.type = RecordType::call_failed};
  std::uint64_t object = 0;
  std::uint32_t stack = 0;
  int error = 0;
  std::uint32_t qp_type = 0, from_state = 0, to_state = 0, attribute_mask = 0;
  std::optional<Path> path;
};

// Says where the program's memory holds the Queue, Cq or Channel of queue_state.hpp for a new object.
struct StateRecord {
  Head head{.type = RecordType::state};
  std::uint64_t object = 0;
  std::uint64_t address = 0;
  std::uint64_t shared = 0;  // the same for a QP's SRQ or a CQ's channel, if it has one
  std::uint64_t post_sites = 0;
};

// A thread has entered a call that destroys an object or waits for its events. A ReturnedRecord follows.
struct EnteredRecord {
  Head head{.type = RecordType::entered};
  std::uint64_t object = 0;
  std::uint32_t stack = 0;
  std::uint32_t event_stack = 0;
  std::int32_t unacked = 0;
  EventKind event_kind{};
};

struct ReturnedRecord {
  Head head{.type = RecordType::returned};
  int error = 0;
};

struct MisusedRecord {
  Head head{.type = RecordType::misused};
  std::uint64_t object = 0;
  Misuse misuse{};
  std::uint32_t stack = 0;
  std::uint32_t created_stack = 0;
  std::uint32_t destroyed_stack = 0;
};

struct GapRecord {
  Head head{.type = RecordType::gap};
  Gap gap{};
  std::uint32_t stack = 0;  // of the call that opened the gap, if it concerns one object
};

// The program imports or has looked up a call that makes or releases something, and that the shim does not
// know.
struct UnknownCallRecord {
  Head head{.type = RecordType::unknown_call};
  std::array<char, 128> name{};
};

// The head's `resource` is the kind of `other`. model/misuse.hpp says what `object` and `other` are.
struct AnomalyRecord {
  Head head{.type = RecordType::anomaly};
  Anomaly anomaly{};
  AnomalyNumbers numbers;
  std::uint64_t object = 0;
  std::uint64_t other = 0;
  std::uint32_t stack = 0;
  std::uint32_t other_created = 0;
  std::uint32_t other_ended = 0;
  std::uint32_t vendor_error = 0;
};

struct CountsRecord {
  Head head{.type = RecordType::counts};
  std::uint64_t object = 0;
  std::array<std::uint64_t, 3> sends{};  // posted, completed and flushed
  std::array<std::uint64_t, 3> receives{};
  std::uint64_t signaled = 0;
  bool has_srq = false;
  bool is_exact = false;
  bool in_error = false;
};

struct FallibleRecord {
  Head head{.type = RecordType::fallible};
  std::uint32_t stack = 0;
  std::uint64_t ordinal = 0;
  bool was_failed = false;
};

}  // namespace rdmasan::shim
