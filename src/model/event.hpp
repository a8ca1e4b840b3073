#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "model/connection_events.hpp"
#include "model/ids.hpp"
#include "model/misuse.hpp"
#include "model/resource.hpp"
#include "model/stack.hpp"

// The events that collectors emit and rules read. A trace stores the `fields` of each event, so read "How
// traces grow" in docs/formats.md before you add an event, a field or an enumerator.
namespace rdmasan {

enum class Space : std::uint8_t { kernel, user };  // `watch` observes the kernel, and `run` user space

struct SessionStarted {
  Space space = Space::kernel;
  std::string version;
  std::string kernel;
  std::string host;
  std::vector<std::string> argv;               // empty if the session runs no command
  std::int64_t wall_clock = 0;                 // when the session began, in microseconds since 1970
  Time hang_after = std::chrono::seconds(10);  // a teardown that blocks this long counts as stuck
  std::int32_t rank = -1;                      // the session's rank in a cluster job, or -1 outside a job
  std::int32_t ranks = 0;                      // the size of that job, or 0 if it is not known
  std::int32_t attached_to = 0;                // the pid of the running process that `watch --pid` follows
  std::uint64_t earlier_pieces = 0;            // of a trace that is split by size
  static auto fields(auto& e) {
    return std::tie(e.space, e.version, e.kernel, e.host, e.argv, e.wall_clock, e.hang_after, e.rank, e.ranks,
                    e.attached_to, e.earlier_pieces);
  }
};

struct CommandEnded {
  std::int32_t code = 0;
  std::int32_t signal = 0;
  static auto fields(auto& e) { return std::tie(e.code, e.signal); }
};

// Settling is the wait for pending releases. It begins when the command ends, or the user ends the watch.
struct SettlingBegan {};
struct Settled {};

enum class SessionEnd : std::uint8_t { finished, timed_out, interrupted };

struct SessionEnded {
  SessionEnd how = SessionEnd::finished;
  static auto fields(auto& e) { return std::tie(e.how); }
};

// Time has passed. Rules never read the clock, so this is how they notice a call that stays blocked.
struct Tick {};

// Other events refer to a text by its id. The n-th NameDefined of a session defines NameId n.
struct NameDefined {
  std::string text;
  static auto fields(auto& e) { return std::tie(e.text); }
};

// Locates a frame that has no source line in its ELF file, so that debug information can be fetched later.
struct FrameOrigin {
  std::uint32_t frame = 0;  // the frame's index in the stack
  std::string build_id;
  std::uint64_t address = 0;
  static auto fields(auto& e) { return std::tie(e.frame, e.build_id, e.address); }
};

// The n-th StackDefined of a session defines StackId n.
struct StackDefined {
  Stack frames;
  std::vector<FrameOrigin> origins;
  static auto fields(auto& e) { return std::tie(e.frames, e.origins); }
};

// A collector emits this when it first sees a device, and again when it learns the name or the driver.
struct DeviceDescribed {
  DeviceId device{};
  NameId name{};
  NameId driver{};
  std::uint32_t completion_vectors = 0;  // 0 if the number is not known
  static auto fields(auto& e) { return std::tie(e.device, e.name, e.driver, e.completion_vectors); }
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

struct AddressRange {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  static auto fields(auto& e) { return std::tie(e.start, e.size); }
  bool contains(std::uint64_t address) const { return address - start < size; }
};

struct ModuleUnloaded {
  NameId module{};
  std::vector<AddressRange> ranges;  // where an RDMA module was in memory, its code first
  static auto fields(auto& e) { return std::tie(e.module, e.ranges); }
};

// These are the bits of Created::traits.
namespace trait {
inline constexpr std::uint16_t preexisting = 1 << 0;  // the object is older than the session
inline constexpr std::uint16_t of_process = 1 << 1;   // the kernel made it for a user process
inline constexpr std::uint16_t per_device = 1 << 2;   // an RDMA client made it in its `add` callback
inline constexpr std::uint16_t listed = 1 << 3;       // RDMA netlink lists it under Created::number
inline constexpr std::uint16_t borrowed = 1 << 4;     // it was imported from the process that owns it
inline constexpr std::uint16_t all = preexisting | of_process | per_device | listed | borrowed;
}  // namespace trait

// The objects that an object depends on, such as a QP's PD and CQs. Unused places hold `none`.
using Parents = std::array<ObjectId, 6>;

struct Created {
  ObjectId object{};
  Resource resource{};
  std::uint16_t traits = 0;
  DeviceId device{};
  StackId stack{};
  NameId declared_owner{};   // the caller's name, if the creating call takes one as an argument
  NameId task{};             // the kernel thread or the process that made the object
  std::uint32_t number = 0;  // the kernel's number for the object, such as a QP number
  std::uint64_t bytes = 0;
  Parents parents{};
  ProcessId process{};               // `none` in the kernel
  ObjectId context{};                // the ibv_context that a user-space object belongs to
  ThreadId thread = 0;               // the kernel thread that made the object, if it is known
  std::uint64_t unpinned_bytes = 0;  // takes the place of `bytes` for memory that is no pinned host memory
  bool is_devx = false;              // a firmware command made it, so RDMA netlink does not list it
  static auto fields(auto& e) {
    return std::tie(e.object, e.resource, e.traits, e.device, e.stack, e.declared_owner, e.task, e.number,
                    e.bytes, e.parents, e.process, e.context, e.thread, e.unpinned_bytes, e.is_devx);
  }
};

// A cm_id was bound to a device. It has none when it is created.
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

// A thread is blocked in a teardown call. One thread's calls nest. Calls that return at once are not emitted.
struct CallEntered {
  ThreadId thread = 0;
  Call call{};
  ObjectId object{};
  DeviceId device{};
  NameId module{};
  StackId stack{};
  Time since{};  // when the thread entered the call
  ProcessId process{};
  std::int32_t unacked = 0;  // the object's unacknowledged events; negative if too many were acknowledged
  EventKind event_kind{};
  StackId event_stack{};  // where the program took such an event
  Time blocked_before{};  // for a call that is older than the session, the least time that it had taken by
                          // `since`
  static auto fields(auto& e) {
    return std::tie(e.thread, e.call, e.object, e.device, e.module, e.stack, e.since, e.process, e.unacked,
                    e.event_kind, e.event_stack, e.blocked_before);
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

// Lists every kernel worker that is inside a work item now, and every thread that is blocked in a teardown.
struct WorkersSampled {
  std::vector<TaskSample> workers;
  static auto fields(auto& e) { return std::tie(e.workers); }
};

// The numbers of all the objects of one kind that RDMA netlink lists on one device.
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

// Events were dropped. Any of them could have been a release, so rules draw no conclusion from a missing one.
struct Lost {
  std::uint64_t count = 0;
  Time since{};                      // the events were lost between this time and now
  std::string reason;                // the cause and its remedy, as the report prints them
  std::vector<ProcessId> processes;  // the processes that lost events; empty if any process may have
  static auto fields(auto& e) { return std::tie(e.count, e.since, e.reason, e.processes); }
};

inline bool is_among(ProcessId process, const std::vector<ProcessId>& affected) {
  return affected.empty() || std::find(affected.begin(), affected.end(), process) != affected.end();
}

// Names something that the session cannot check. The report lists it.
struct Unchecked {
  std::string what;
  bool spoils_verdict = false;  // the session can then not be called clean
  std::string subject;  // the subjects of all events with the same `what` are listed in place of its "{}"
  static auto fields(auto& e) { return std::tie(e.what, e.spoils_verdict, e.subject); }
};

// A process has made its first RDMA call.
struct ProcessStarted {
  ProcessId process{};
  // With a pid, the label is only the program's name, so that a server's children need no names of their own.
  NameId label{};  // otherwise it is such as "server (pid 42)"
  std::int32_t pid = -1;
  static auto fields(auto& e) { return std::tie(e.process, e.label, e.pid); }
};

enum class ProcessEnd : std::uint8_t { exited, killed, execed };

struct ProcessEnded {
  ProcessId process{};
  ProcessEnd how{};
  std::int32_t code = 0;
  std::int32_t signal = 0;  // 0 if the signal is not known
  StackId crash{};          // where the process got a fatal signal
  Time exit_took{};         // since it called exit, or 0 if that was not seen
  static auto fields(auto& e) { return std::tie(e.process, e.how, e.code, e.signal, e.crash, e.exit_took); }
};

struct CreateFailed {
  ProcessId process{};
  Resource resource{};
  std::int32_t error = 0;
  StackId stack{};
  std::uint64_t limit = 0;  // how many such objects the device can have, or 0 if that is not known
  std::uint64_t bytes = 0;  // the size of the MR that was asked for
  // These two are known only if the failure may come from the limit on locked memory.
  std::uint64_t memlock_limit = UINT64_MAX;
  std::uint64_t pinned = 0;
  std::uint32_t access = 0;  // the MR's ibv_access_flags
  NameId mapping{};          // what lies at the MR's address, in words, if the kernel could not pin it
  static auto fields(auto& e) {
    return std::tie(e.process, e.resource, e.error, e.stack, e.limit, e.bytes, e.memlock_limit, e.pinned,
                    e.access, e.mapping);
  }
};

// A verb was given a bad handle. The event carries the object's stacks, which the ledger may have dropped.
struct HandleMisused {
  ProcessId process{};
  Misuse misuse{};
  ObjectId object{};
  Resource resource{};
  StackId stack{};
  StackId created{};
  StackId destroyed{};
  bool is_kernel_post = false;  // the stack then begins in the driver
  static auto fields(auto& e) {
    return std::tie(e.process, e.misuse, e.object, e.resource, e.stack, e.created, e.destroyed,
                    e.is_kernel_post);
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
  std::uint64_t completed = 0;  // counts every completion that is not a flush
  std::uint64_t flushed = 0;
  static auto fields(auto& e) { return std::tie(e.posted, e.completed, e.flushed); }
};

// The totals of a QP's work requests. They are emitted when its state changes, at its destroy and at the end.
struct QueueCounted {
  ObjectId qp{};
  WorkCounts sends;
  WorkCounts receives;
  std::uint64_t signaled = 0;  // how many of the posted sends asked for a completion
  bool has_srq = false;
  bool self_polled = false;  // the QP's owner polls the receive CQ itself, and the RDMA core does not
  bool sends_drained = false;
  bool receives_drained = false;
  // These are false if the kernel may have skipped a probe. `flushes_exact` covers the time since `failed`.
  bool sends_exact = true;
  bool receives_exact = true;
  bool flushes_exact = true;
  bool in_error = false;
  Time failed{};                   // when the QP went into the error state
  bool awaits_last_send = false;   // the completion of the last signaled send has not been polled
  bool shares_receive_cq = false;  // the receive CQ is one of the core's pool, so it outlives the QP
  static auto fields(auto& e) {
    return std::tie(e.qp, e.sends, e.receives, e.signaled, e.has_srq, e.self_polled, e.sends_drained,
                    e.receives_drained, e.sends_exact, e.receives_exact, e.flushes_exact, e.in_error,
                    e.failed, e.awaits_last_send, e.shares_receive_cq);
  }

  // Counts only signaled sends, because nothing shows when an unsignaled send has finished. Unsignaled sends
  // are flushed too, so the difference can be too low.
  std::uint64_t outstanding_sends() const {
    return sends_drained
               ? 0
               : std::max<std::uint64_t>(signaled - std::min(signaled, sends.completed + sends.flushed),
                                         awaits_last_send ? 1 : 0);
  }
  std::uint64_t outstanding_receives() const {
    return receives_drained || has_srq
               ? 0
               : receives.posted - std::min(receives.posted, receives.completed + receives.flushed);
  }
};

// An rdma_rw_ctx was initialised again while it was still live.
struct Reinitialised {
  ObjectId qp{};
  DeviceId device{};
  StackId first_stack{};
  StackId stack{};
  std::uint64_t bytes = 0;  // the memory that the first init had allocated
  static auto fields(auto& e) { return std::tie(e.qp, e.device, e.first_stack, e.stack, e.bytes); }
};

// Drivers defer frees to RCU and workqueues, so memory may outlive its object by this long and be no leak.
inline constexpr Time deferred_free_grace = std::chrono::seconds(5);

struct SurvivingMemory {
  StackId stack{};  // where the memory was allocated
  Resource resource{};
  StackId created{};  // where the released objects were created
  DeviceId device{};
  std::uint64_t blocks = 0;
  std::uint64_t bytes = 0;
  Time last_release{};
  static auto fields(auto& e) {
    return std::tie(e.stack, e.resource, e.created, e.device, e.blocks, e.bytes, e.last_release);
  }
};

// Lists the memory that was allocated inside a create call, and is still allocated though the object is gone.
struct MemorySnapshot {
  std::vector<SurvivingMemory> sites;
  Time taken{};               // when the collector read the list
  bool missed_frees = false;  // only in older traces: some of the listed memory may have been freed unseen
  std::vector<std::uint64_t> objects;  // for each site, how many objects its blocks were allocated for
  static auto fields(auto& e) { return std::tie(e.sites, e.taken, e.missed_frees, e.objects); }
};

// The blocks that a module has allocated for itself from one stack, and not freed.
struct ModuleBlocks {
  NameId module{};
  StackId stack{};
  std::uint64_t blocks = 0;
  std::uint64_t bytes = 0;
  Time first{};  // when the oldest block was allocated
  Time last{};   // and the newest
  bool outlived_module = false;
  Time orphaned{};             // when the module was unloaded, or else when the QP below was destroyed
  bool is_referenced = false;  // the memory of a loaded module points to the blocks
  StackId holder{};            // where an unreferenced block that points to these was allocated
  StackId receives_of{};  // where a QP was created that was destroyed with a receive in one of the blocks
  std::uint64_t receives = 0;  // how many receives were outstanding then
  static auto fields(auto& e) {
    return std::tie(e.module, e.stack, e.blocks, e.bytes, e.first, e.last, e.outlived_module, e.orphaned,
                    e.is_referenced, e.holder, e.receives_of, e.receives);
  }
};

// Lists the memory of RDMA modules that may have been lost. It replaces the list before it.
struct ModuleMemorySnapshot {
  std::vector<ModuleBlocks> sites;
  Time taken{};
  bool is_final =
      false;  // only the final list says of loaded modules' blocks too whether they are referenced
  static auto fields(auto& e) { return std::tie(e.sites, e.taken, e.is_final); }
};

// The shim saw something wrong on a program's data path. The meaning of the fields depends on `anomaly`.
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
  std::uint32_t vendor_error = 0;  // of a failed completion
  static auto fields(auto& e) {
    return std::tie(e.process, e.anomaly, e.object, e.other, e.other_resource, e.stack, e.other_created,
                    e.other_ended, e.value, e.limit, e.detail, e.vendor_error);
  }
};

// A call that `sweep` can make fail. It is emitted for the first call from each stack, and for a failed call.
// In the kernel it is emitted for each site's last call too, and with the ordinal 0 for each site in a
// module's file. The ordinal there counts only the calls from the same function.
struct FallibleCall {
  StackId stack{};
  std::uint64_t ordinal = 0;  // the call's place among all calls of the same function
  bool was_failed = false;
  ProcessId process{};
  static auto fields(auto& e) { return std::tie(e.stack, e.ordinal, e.was_failed, e.process); }
};

// One line that the kernel printed.
struct KernelMessage {
  std::string text;
  static auto fields(auto& e) { return std::tie(e.text); }
};

// A test suite has announced its next test in the kernel's log.
struct TestBegan {
  std::string name;
  Time began{};
  static auto fields(auto& e) { return std::tie(e.name, e.began); }
};

// A kernel sweep runs its command again in the same session. The earlier run's end and settling no longer
// hold.
struct TrialBegan {};

using EventPayload =
    std::variant<Tick, SessionStarted, CommandEnded, Settled, SessionEnded, NameDefined, StackDefined,
                 DeviceDescribed, DeviceFreed, ModuleLoaded, ModuleUnloaded, Created, Bound, CmStateChanged,
                 Released, DestroyRefused, CallEntered, CallReturned, WorkersSampled, NetlinkSnapshot, Lost,
                 Unchecked, SettlingBegan, ProcessStarted, ProcessEnded, CreateFailed, HandleMisused,
                 Bypassed, QueueCounted, Reinitialised, MemorySnapshot, AnomalySeen, FallibleCall,
                 KernelMessage, TestBegan, ModuleMemorySnapshot, TrialBegan, CallFailed, QpConnected,
                 QpSampled, SendStalled, WaitStalled, StallEnded>;

struct Event {
  Time time{};  // never earlier than the time of the previous event
  EventPayload what;
};

class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void accept(const Event& event) = 0;
};

}  // namespace rdmasan
