#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "model/ids.hpp"
#include "model/misuse.hpp"
#include "model/resource.hpp"
#include "model/stack.hpp"

// What collectors can say. This file is also the trace format: a record holds the position of its type in
// `EventPayload`, then its `fields`. So types, fields and enumerators are only ever added at the end.
namespace rdmasan {

enum class Space : std::uint8_t { kernel, user };

struct SessionStarted {
  Space space = Space::kernel;
  std::string version;
  std::string kernel;
  std::string host;
  std::vector<std::string> argv;  // empty: there is no command
  std::int64_t wall_clock = 0;    // microseconds since 1970
  Time hang_after = std::chrono::seconds(10);
  std::int32_t rank = -1;  // of a cluster job, if it is part of one
  std::int32_t ranks = 0;
  static auto fields(auto& e) {
    return std::tie(e.space, e.version, e.kernel, e.host, e.argv, e.wall_clock, e.hang_after, e.rank,
                    e.ranks);
  }
};

struct CommandEnded {
  std::int32_t code = 0;
  std::int32_t signal = 0;
  static auto fields(auto& e) { return std::tie(e.code, e.signal); }
};

// The command has ended, or the user has ended a watch without one.
struct SettlingBegan {
  static auto fields(auto&) { return std::tie(); }
};

// The wait for pending releases is over.
struct Settled {
  static auto fields(auto&) { return std::tie(); }
};

enum class SessionEnd : std::uint8_t { finished, timed_out, interrupted };

struct SessionEnded {
  SessionEnd how = SessionEnd::finished;
  static auto fields(auto& e) { return std::tie(e.how); }
};

// Nothing happened but time.
struct Tick {
  static auto fields(auto&) { return std::tie(); }
};

// The n-th of these defines NameId n, and likewise for stacks.
struct NameDefined {
  std::string text;
  static auto fields(auto& e) { return std::tie(e.text); }
};

// Where a frame with no line lies in its file.
struct FrameOrigin {
  std::uint32_t frame = 0;  // its place in the stack
  std::string build_id;
  std::uint64_t address = 0;
  static auto fields(auto& e) { return std::tie(e.frame, e.build_id, e.address); }
};

struct StackDefined {
  Stack frames;
  std::vector<FrameOrigin> origins;
  static auto fields(auto& e) { return std::tie(e.frames, e.origins); }
};

// At first sight, and again when more is known.
struct DeviceDescribed {
  DeviceId device{};
  NameId name{};
  NameId driver{};
  static auto fields(auto& e) { return std::tie(e.device, e.name, e.driver); }
};

struct DeviceFreed {
  DeviceId device{};
  StackId stack{};
  static auto fields(auto& e) { return std::tie(e.device, e.stack); }
};

struct ModuleLoaded {
  NameId module{};
  static auto fields(auto& e) { return std::tie(e.module); }
};

struct ModuleUnloaded {
  NameId module{};
  static auto fields(auto& e) { return std::tie(e.module); }
};

// Bits of Created::traits.
namespace trait {
inline constexpr std::uint16_t preexisting = 1 << 0;  // older than the session
inline constexpr std::uint16_t of_process = 1 << 1;   // seen from the kernel, made for a user process
inline constexpr std::uint16_t per_device = 1 << 2;   // made while a client took up a device
inline constexpr std::uint16_t listed = 1 << 3;       // RDMA netlink shows it, as `number`
inline constexpr std::uint16_t borrowed = 1 << 4;     // imported from the process that owns it
}  // namespace trait

using Parents = std::array<ObjectId, 6>;  // unused places hold `none`

struct Created {
  ObjectId object{};
  Resource resource{};
  std::uint16_t traits = 0;
  DeviceId device{};
  StackId stack{};
  NameId declared_owner{};  // the name that the creating call gave, if it takes one
  NameId task{};
  std::uint32_t number = 0;
  std::uint64_t bytes = 0;
  Parents parents{};
  ProcessId process{};
  ObjectId context{};
  static auto fields(auto& e) {
    return std::tie(e.object, e.resource, e.traits, e.device, e.stack, e.declared_owner, e.task, e.number,
                    e.bytes, e.parents, e.process, e.context);
  }
};

// A cm_id gets its device later than its birth.
struct Bound {
  ObjectId object{};
  DeviceId device{};
  std::uint32_t number = 0;
  static auto fields(auto& e) { return std::tie(e.object, e.device, e.number); }
};

enum class CmState : std::uint8_t { idle, listening, established, disconnected };

struct CmStateChanged {
  ObjectId object{};
  CmState state{};
  static auto fields(auto& e) { return std::tie(e.object, e.state); }
};

struct Released {
  ObjectId object{};
  StackId stack{};
  static auto fields(auto& e) { return std::tie(e.object, e.stack); }
};

struct DestroyRefused {
  ObjectId object{};
  StackId stack{};
  std::int32_t error = 0;  // a positive errno
  static auto fields(auto& e) { return std::tie(e.object, e.stack, e.error); }
};

enum class Call : std::uint8_t { destroy, disconnect, drain, remove_device, unload_module, wait_for_acks };

// A thread is inside a teardown call. Calls that return at once are not emitted. Those of one thread nest.
struct CallEntered {
  ThreadId thread = 0;
  Call call{};
  ObjectId object{};
  DeviceId device{};
  NameId module{};
  StackId stack{};
  Time since{};
  ProcessId process{};
  std::int32_t unacked = 0;  // events of the object; negative if too many were acknowledged
  EventKind event_kind{};
  StackId event_stack{};
  static auto fields(auto& e) {
    return std::tie(e.thread, e.call, e.object, e.device, e.module, e.stack, e.since, e.process, e.unacked,
                    e.event_kind, e.event_stack);
  }
};

struct CallReturned {
  ThreadId thread = 0;
  static auto fields(auto& e) { return std::tie(e.thread); }
};

struct TaskSample {
  ThreadId thread = 0;
  NameId task{};
  StackId stack{};
  static auto fields(auto& e) { return std::tie(e.thread, e.task, e.stack); }
};

// Every kernel worker that is inside a work item now, and every thread that is blocked in a teardown.
struct WorkersSampled {
  std::vector<TaskSample> workers;
  static auto fields(auto& e) { return std::tie(e.workers); }
};

// All that RDMA netlink lists of one kind on one device, by number.
struct KindSnapshot {
  DeviceId device{};
  Resource resource{};
  std::vector<std::uint32_t> numbers;
  static auto fields(auto& e) { return std::tie(e.device, e.resource, e.numbers); }
};

struct NetlinkSnapshot {
  std::vector<KindSnapshot> kinds;
  static auto fields(auto& e) { return std::tie(e.kinds); }
};

struct Lost {
  std::uint64_t count = 0;
  Time since{};                      // between then and now
  std::string reason;                // with the remedy
  std::vector<ProcessId> processes;  // whose events they were; empty if they may be anyone's
  static auto fields(auto& e) { return std::tie(e.count, e.since, e.reason, e.processes); }
};

inline bool is_among(ProcessId process, const std::vector<ProcessId>& losers) {
  return losers.empty() || std::find(losers.begin(), losers.end(), process) != losers.end();
}

// Something that this session cannot see.
struct Unchecked {
  std::string what;
  bool spoils_verdict = false;
  std::string subject;  // goes where `what` has "{}", in a list with those of the same `what`
  static auto fields(auto& e) { return std::tie(e.what, e.spoils_verdict, e.subject); }
};

// At its first RDMA call.
struct ProcessStarted {
  ProcessId process{};
  NameId label{};
  static auto fields(auto& e) { return std::tie(e.process, e.label); }
};

enum class ProcessEnd : std::uint8_t { exited, killed, execed };

struct ProcessEnded {
  ProcessId process{};
  ProcessEnd how{};
  std::int32_t code = 0;
  std::int32_t signal = 0;  // 0 if it is not known
  StackId crash{};
  static auto fields(auto& e) { return std::tie(e.process, e.how, e.code, e.signal, e.crash); }
};

struct CreateFailed {
  ProcessId process{};
  Resource resource{};
  std::int32_t error = 0;
  StackId stack{};
  static auto fields(auto& e) { return std::tie(e.process, e.resource, e.error, e.stack); }
};

// It brings the object's stacks along, since the ledger may have let go of it.
struct HandleMisused {
  ProcessId process{};
  Misuse misuse{};
  ObjectId object{};
  Resource resource{};
  StackId stack{};
  StackId created{};
  StackId destroyed{};
  static auto fields(auto& e) {
    return std::tie(e.process, e.misuse, e.object, e.resource, e.stack, e.created, e.destroyed);
  }
};

// The kernel holds more objects for a process than the shim has seen it make.
struct Bypassed {
  NameId process{};
  Resource resource{};
  std::uint64_t in_kernel = 0;
  std::uint64_t seen = 0;
  static auto fields(auto& e) { return std::tie(e.process, e.resource, e.in_kernel, e.seen); }
};

struct WorkCounts {
  std::uint64_t posted = 0;
  std::uint64_t completed = 0;  // with any status but a flush
  std::uint64_t flushed = 0;
  static auto fields(auto& e) { return std::tie(e.posted, e.completed, e.flushed); }
};

// A QP's work so far. It is counted in place, and emitted on a change of state, at destroy and at the end.
struct QueueCounted {
  ObjectId qp{};
  WorkCounts sends;
  WorkCounts receives;
  std::uint64_t signaled = 0;
  bool has_srq = false;
  bool self_polled = false;  // its owner polls the receive CQ, not the RDMA core
  bool sends_drained = false;
  bool receives_drained = false;
  // False where the kernel may have skipped a probe: at any time, or since the QP failed.
  bool sends_exact = true;
  bool receives_exact = true;
  bool flushes_exact = true;
  bool in_error = false;
  Time failed{};
  static auto fields(auto& e) {
    return std::tie(e.qp, e.sends, e.receives, e.signaled, e.has_srq, e.self_polled, e.sends_drained,
                    e.receives_drained, e.sends_exact, e.receives_exact, e.flushes_exact, e.in_error,
                    e.failed);
  }

  // Signaled ones only: nothing shows when an unsignaled send is over.
  std::uint64_t outstanding_sends() const {
    return sends_drained ? 0 : signaled - std::min(signaled, sends.completed + sends.flushed);
  }
  std::uint64_t outstanding_receives() const {
    return receives_drained || has_srq
               ? 0
               : receives.posted - std::min(receives.posted, receives.completed + receives.flushed);
  }
};

// Of a live rdma_rw_ctx.
struct Reinitialised {
  ObjectId qp{};
  DeviceId device{};
  StackId first_stack{};
  StackId stack{};
  std::uint64_t bytes = 0;  // that the first init had allocated
  static auto fields(auto& e) { return std::tie(e.qp, e.device, e.first_stack, e.stack, e.bytes); }
};

// Drivers free through RCU and workqueues, so memory that outlives its object by less than this means
// nothing.
inline constexpr Time deferred_free_grace = std::chrono::seconds(5);

struct SurvivingMemory {
  StackId stack{};
  Resource resource{};
  StackId created{};
  DeviceId device{};
  std::uint64_t blocks = 0;
  std::uint64_t bytes = 0;
  Time last_release{};
  static auto fields(auto& e) {
    return std::tie(e.stack, e.resource, e.created, e.device, e.blocks, e.bytes, e.last_release);
  }
};

// All the memory that was allocated inside the create calls of objects that are gone.
struct MemorySnapshot {
  std::vector<SurvivingMemory> sites;
  Time taken{};
  bool missed_frees = false;
  static auto fields(auto& e) { return std::tie(e.sites, e.taken, e.missed_frees); }
};

// Something wrong on a program's data path. `Anomaly` says what the other fields mean.
struct AnomalySeen {
  ProcessId process{};
  Anomaly anomaly{};
  ObjectId object{};
  ObjectId other{};
  Resource other_resource{};
  StackId stack{};
  StackId other_created{};
  StackId other_ended{};
  std::uint64_t value = 0;
  std::uint64_t limit = 0;
  std::uint64_t detail = 0;
  static auto fields(auto& e) {
    return std::tie(e.process, e.anomaly, e.object, e.other, e.other_resource, e.stack, e.other_created,
                    e.other_ended, e.value, e.limit, e.detail);
  }
};

// The first call from its stack that could be made to fail, or one that was.
struct FallibleCall {
  StackId stack{};
  std::uint64_t ordinal = 0;  // among the calls of that name
  bool was_failed = false;
  ProcessId process{};
  static auto fields(auto& e) { return std::tie(e.stack, e.ordinal, e.was_failed, e.process); }
};

// One line that the kernel printed.
struct KernelMessage {
  std::string text;
  static auto fields(auto& e) { return std::tie(e.text); }
};

using EventPayload =
    std::variant<Tick, SessionStarted, CommandEnded, Settled, SessionEnded, NameDefined, StackDefined,
                 DeviceDescribed, DeviceFreed, ModuleLoaded, ModuleUnloaded, Created, Bound, CmStateChanged,
                 Released, DestroyRefused, CallEntered, CallReturned, WorkersSampled, NetlinkSnapshot, Lost,
                 Unchecked, SettlingBegan, ProcessStarted, ProcessEnded, CreateFailed, HandleMisused,
                 Bypassed, QueueCounted, Reinitialised, MemorySnapshot, AnomalySeen, FallibleCall,
                 KernelMessage>;

struct Event {
  Time time{};  // never less than that of the event before
  EventPayload what;
};

class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void accept(const Event& event) = 0;
};

}  // namespace rdmasan
